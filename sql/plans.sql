-- name: discard
-- A change of settings does not by itself make the server plan again.
DISCARD PLANS;

-- name: parameters
SELECT pg_catalog.cardinality(s.parameter_types) AS parameters
FROM pg_catalog.pg_prepared_statements AS s
WHERE s.name = $1;

-- name: relations
-- The relations named $2 in the schemas $1, and what the planner knows of them. Where it has
-- not counted their rows, a page is taken to hold $3.
SELECT
    c.oid,
    n.nspname,
    c.relname,
    coalesce(pg_partition_root(c.oid), c.oid)::regclass::text AS root,
    c.relispartition AS is_leaf,
    CASE WHEN c.reltuples > 0 THEN c.reltuples ELSE size.pages * $3::float8 END AS estimated_rows,
    size.pages > 0
    AND pg_stat_get_analyze_count(c.oid) + pg_stat_get_autoanalyze_count(c.oid) = 0
    AND NOT EXISTS (
        SELECT 1 FROM pg_stats AS s
        WHERE s.schemaname = n.nspname AND s.tablename = c.relname
    ) AS is_unanalysed,
    ARRAY(
        SELECT a.attname FROM pg_attribute AS a
        WHERE a.attrelid = c.oid AND a.attnum > 0
    ) AS columns
FROM unnest($1::name[], $2::name[]) AS given (nspname, relname)
INNER JOIN pg_namespace AS n ON given.nspname = n.nspname
INNER JOIN pg_class AS c ON n.oid = c.relnamespace AND given.relname = c.relname
CROSS JOIN LATERAL (
    SELECT pg_relation_size(c.oid) / current_setting('block_size')::int AS pages
) AS size;

-- name: roles
-- The roles that can log in and read the table $1, and what their sessions start with.
WITH settings AS (
    SELECT
        r.oid,
        s.name,
        lower(coalesce(
            -- This session's own values also show what its connection string asks for.
            CASE WHEN r.rolname = session_user THEN s.reset_val END,
            (
                SELECT split_part(given.setting, '=', 2)
                FROM pg_db_role_setting AS d
                CROSS JOIN unnest(d.setconfig) AS given (setting)
                LEFT JOIN pg_database AS here ON d.setdatabase = here.oid
                WHERE
                    d.setrole IN (r.oid, 0)
                    AND (d.setdatabase = 0 OR here.datname = current_database())
                    AND split_part(given.setting, '=', 1) = s.name
                ORDER BY d.setrole DESC, d.setdatabase DESC
                LIMIT 1
            ),
            CASE WHEN s.source IN ('configuration file', 'command line') THEN s.reset_val END
        )) AS setting
    FROM pg_roles AS r
    CROSS JOIN pg_settings AS s
    WHERE r.rolcanlogin AND s.name IN ('plan_cache_mode', 'default_transaction_isolation')
)

SELECT
    r.rolname,
    bool_or(settings.setting = 'force_generic_plan') AS is_generic,
    bool_or(settings.setting = 'serializable') AS is_serializable,
    NOT has_table_privilege(r.oid, $1::oid, 'SELECT') AS by_column
FROM pg_roles AS r
INNER JOIN settings ON r.oid = settings.oid
WHERE has_any_column_privilege(r.oid, $1::oid, 'SELECT')
GROUP BY r.oid, r.rolname;
