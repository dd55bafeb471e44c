SELECT
    i.indrelid AS oid,
    pg_get_indexdef(i.indexrelid) AS definition
FROM pg_index AS i
WHERE i.indrelid = 'pg_temp.leafprobe_trial'::regclass
