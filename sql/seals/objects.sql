-- The tables and functions that have one of the names $2, or whose comment or body starts with the
-- mark $3: in the schema $1, or in all. A run that has lost its comment goes by that of the
-- function that it was made from.
WITH candidates AS (
    SELECT
        CASE c.relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'TABLE' END AS kind,
        c.oid,
        c.tableoid AS catalog_oid,
        c.relnamespace AS home,
        c.relname AS object_name,
        c.relowner AS owner_oid,
        CASE c.relkind
            WHEN 'm' THEN (
                SELECT min(ltrim(f.prosrc, E'\r\n')) FROM pg_rewrite AS r
                INNER JOIN pg_depend AS d ON r.oid = d.objid AND r.tableoid = d.classid
                INNER JOIN pg_proc AS f ON d.refobjid = f.oid AND d.refclassid = f.tableoid
                WHERE r.ev_class = c.oid AND f.proargtypes[0] = 'refcursor'::regtype
            )
        END AS body,
        FALSE AS definer,
        FALSE AS internal
    FROM pg_class AS c
    UNION ALL
    SELECT
        'FUNCTION' AS kind,
        p.oid,
        p.tableoid AS catalog_oid,
        p.pronamespace AS home,
        p.proname AS object_name,
        p.proowner AS owner_oid,
        ltrim(p.prosrc, E'\r\n') AS body,
        p.prosecdef AS definer,
        p.prorettype = 'trigger'::regtype OR 'refcursor'::regtype = any(p.proargtypes) AS internal
    FROM pg_proc AS p
)

SELECT
    candidates.*,
    n.nspname,
    d.description AS remark,
    pg_has_role(candidates.owner_oid, 'USAGE') AS may_change,
    -- Out here, these are not worked out for every leaf and index in the schema.
    CASE candidates.kind
        WHEN 'FUNCTION' THEN candidates.oid::regprocedure::text
        ELSE candidates.oid::regclass::text
    END AS signature,
    CASE candidates.kind
        WHEN 'TABLE'
            THEN (
                SELECT count(*) = 3 FROM pg_trigger AS t
                WHERE
                    t.tgrelid = candidates.oid AND t.tgenabled = 'A'
                    AND t.tgname IN ('keep_strays', 'keep_turns', 'keep_warning')
            )
        WHEN 'FUNCTION'
            THEN candidates.internal OR has_function_privilege('public', candidates.oid, 'EXECUTE')
        ELSE TRUE
    END AS usable
FROM candidates
INNER JOIN pg_namespace AS n ON candidates.home = n.oid
LEFT JOIN pg_description AS d
    ON candidates.oid = d.objoid AND candidates.catalog_oid = d.classoid AND d.objsubid = 0
WHERE
    n.nspname = coalesce($1::name, n.nspname)
    AND (
        candidates.object_name = any($2::name[])
        OR starts_with(d.description, $3)
        OR starts_with(candidates.body, '-- ' || $3)
    )
-- In this order they can be dropped.
ORDER BY candidates.kind <> 'MATERIALIZED VIEW', candidates.kind, candidates.object_name
