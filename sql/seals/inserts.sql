-- The rows that each of the leaves $1 has taken, and the last ANALYZE if nothing came after it.
SELECT
    leaf.oid,
    pg_stat_get_tuples_inserted(leaf.oid) AS inserted,
    CASE
        WHEN pg_stat_get_mod_since_analyze(leaf.oid) = 0
            THEN extract(EPOCH FROM greatest(
                pg_stat_get_last_analyze_time(leaf.oid), pg_stat_get_last_autoanalyze_time(leaf.oid)
            ))::float8
    END AS analyzed
FROM unnest($1::oid[]) AS leaf (oid)
