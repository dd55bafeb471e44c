SELECT pg_catalog.transaction_timestamp() AS began
