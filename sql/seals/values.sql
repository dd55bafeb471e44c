-- The values of the sequences $1.
SELECT pg_sequence_last_value(own.oid) AS val
FROM unnest($1::oid[]) WITH ORDINALITY AS own (oid, n)
ORDER BY own.n
