-- The relations named $2 in the schemas $1, and what the planner knows of them.
SELECT
    c.oid,
    n.nspname,
    c.relname,
    coalesce(pg_partition_root(c.oid), c.oid)::regclass::text AS root,
    c.relispartition AS is_leaf,
    c.reltuples,
    pg_relation_size(c.oid) / current_setting('block_size')::int AS pages,
    pg_stat_get_analyze_count(c.oid) + pg_stat_get_autoanalyze_count(c.oid) > 0 OR EXISTS (
        SELECT 1 FROM pg_stats AS s
        WHERE s.schemaname = n.nspname AND s.tablename = c.relname
    ) AS analysed,
    ARRAY(
        SELECT a.attname FROM pg_attribute AS a
        WHERE a.attrelid = c.oid AND a.attnum > 0
    ) AS columns
FROM unnest($1::name[], $2::name[]) AS given (nspname, relname)
INNER JOIN pg_namespace AS n ON given.nspname = n.nspname
INNER JOIN pg_class AS c ON n.oid = c.relnamespace AND given.relname = c.relname
