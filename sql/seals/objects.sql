{% import "seals/parts.sql.j2" as parts %}
-- The relations and functions that have one of the names $2 or start with $4 or $5, and
-- those whose comment or body starts with the mark $3: in the schema $1, or in all. Also the
-- relations whose comment starts with $6, in any schema that has no function $7.
WITH candidates AS (
    SELECT
        CASE c.relkind
            WHEN 'm' THEN 'MATERIALIZED VIEW'
            WHEN 'v' THEN 'VIEW'
            WHEN 'S' THEN 'SEQUENCE'
            ELSE 'TABLE'
        END AS kind,
        c.oid,
        c.tableoid AS catalog_oid,
        c.relnamespace AS home,
        c.relname AS object_name,
        c.relowner AS owner_oid,
        -- A run that has lost its comment goes by the function that it was made from.
        CASE c.relkind
            WHEN 'm' THEN (
                SELECT min(ltrim(f.prosrc, E'\r\n')) FROM pg_rewrite AS r
                INNER JOIN pg_depend AS d ON r.oid = d.objid AND r.tableoid = d.classid
                INNER JOIN pg_proc AS f ON d.refobjid = f.oid AND d.refclassid = f.tableoid
                WHERE r.ev_class = c.oid AND f.proargnames[2:] = '{bucket,prints,slots}'
            )
        END AS body,
        c.relfilenode AS filenode,
        c.relpersistence = 'u' AS unlogged,
        FALSE AS definer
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
        0 AS filenode,
        FALSE AS unlogged,
        p.prosecdef AS definer
    FROM pg_proc AS p
    INNER JOIN pg_namespace AS n ON p.pronamespace = n.oid
    WHERE n.nspname = coalesce($1::name, n.nspname)
),

found AS (
    SELECT
        candidates.*,
        n.nspname,
        d.description AS remark
    FROM candidates
    INNER JOIN pg_namespace AS n ON candidates.home = n.oid
    LEFT JOIN pg_description AS d
        ON candidates.oid = d.objoid AND candidates.catalog_oid = d.classoid AND d.objsubid = 0
    WHERE
        CASE WHEN n.nspname = coalesce($1::name, n.nspname) THEN (
            candidates.object_name = any($2::name[])
            OR starts_with(candidates.object_name, $4)
            OR starts_with(candidates.object_name, $5)
            OR starts_with(d.description, $3)
            OR starts_with(candidates.body, '-- ' || $3)
        ) ELSE starts_with(d.description, $6) AND NOT EXISTS (
            SELECT 1 FROM pg_proc AS f
            WHERE f.proname = $7::name AND f.pronamespace = n.oid
        ) END
)

SELECT
    found.*,
    pg_has_role(found.owner_oid, 'USAGE') AS may_change,
    CASE found.kind
        WHEN 'FUNCTION' THEN found.oid::regprocedure::text
        ELSE found.oid::regclass::text
    END AS signature,
    CASE found.kind
        WHEN 'FUNCTION' THEN FALSE
        WHEN 'MATERIALIZED VIEW' THEN has_table_privilege(found.owner_oid, found.oid, 'SELECT')
        ELSE has_table_privilege('public', found.oid, 'SELECT')
    END AS readable,
    CASE found.kind
        WHEN 'FUNCTION'
            THEN (
                SELECT min({{ parts.version("d") }}) FROM pg_depend AS d
                WHERE
                    {{ parts.body_of("found.oid", "d") | indent(20) }}
            )
        WHEN 'SEQUENCE' THEN (
            SELECT {{ parts.version("a") }} FROM pg_attribute AS a
            WHERE a.attrelid = found.oid AND a.attnum = 1
        )
    END AS made
FROM found
-- In this order they can be dropped.
ORDER BY
    array_position('{VIEW,MATERIALIZED VIEW,FUNCTION}', found.kind),
    found.object_name
