SELECT pg_catalog.cardinality(s.parameter_types) AS parameters
FROM pg_catalog.pg_prepared_statements AS s
WHERE s.name = $1
