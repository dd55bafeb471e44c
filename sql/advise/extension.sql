-- Where pg_stat_statements is created, whether it is loaded, and whether this role can pause it.
SELECT
    (
        SELECT n.nspname
        FROM pg_extension AS e
        INNER JOIN pg_namespace AS n ON e.extnamespace = n.oid
        WHERE e.extname = 'pg_stat_statements'
    ) AS nspname,
    'pg_stat_statements.max' IN (SELECT s.name FROM pg_settings AS s) AS loaded,
    current_setting('is_superuser')::bool AS may_hide
