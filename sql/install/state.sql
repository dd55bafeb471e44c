SELECT
    n.oid IS NOT NULL AS has_schema,
    obj_description(n.oid, 'pg_namespace') AS remark,
    coalesce(pg_has_role(n.nspowner, 'USAGE'), FALSE) AS owned,
    -- As DROP EXTENSION leaves it, or as an administrator made it for a role that cannot.
    NOT EXISTS (
        SELECT 1 FROM pg_depend AS d
        WHERE d.refclassid = 'pg_namespace'::regclass AND d.refobjid = n.oid
    ) AS empty,
    current_setting('is_superuser')::bool AS superuser,
    (
        SELECT e.extversion FROM pg_extension AS e
        WHERE e.extname = 'leafprobe'
    ) AS extension_version,
    (
        SELECT pg_has_role(t.evtowner, 'USAGE')
        FROM pg_event_trigger AS t
        INNER JOIN pg_proc AS p ON t.evtfoid = p.oid
        WHERE t.evtname = 'leafprobe_notify' AND p.pronamespace = n.oid
    ) AS owns_trigger
FROM (SELECT 'leafprobe'::name AS nspname) AS wanted
LEFT JOIN pg_namespace AS n ON wanted.nspname = n.nspname
