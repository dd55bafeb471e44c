-- For a connection that is ours alone, and that runs each read as a transaction of its own.
SELECT
    pg_catalog.set_config('default_transaction_read_only', 'on', FALSE) AS read_only,
    pg_catalog.set_config('lock_timeout', '2s', FALSE) AS lock_timeout,
    pg_catalog.set_config('plan_cache_mode', $1, FALSE) AS plan_cache_mode
