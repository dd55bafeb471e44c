{% import "catalog/parts.sql.j2" as parts %}
-- The tree under the table $1, in one snapshot: a row for each relation, with a branch's key.
WITH RECURSIVE members AS (
    {{ parts.members() }}
)

SELECT
    members.oid,
    members.parent,
    n.nspname,
    c.relname,
    c.relkind::text AS kind,
    c.reltuples,
    c.relpages,
    k.partstrat::text AS strategy,
    -- A bound names no column, and with no relation given pg_get_expr takes no lock.
    pg_get_expr(c.relpartbound, 0) AS bound,
    pg_get_expr(k.partexprs, k.partrelid) AS expressions,
    ARRAY(
        SELECT used.attname FROM ({{ parts.key_columns() }}) AS used
        ORDER BY array_position(k.partattrs::int2[], used.attnum), used.attnum
    ) AS key_columns,
    (
        SELECT
            json_agg(json_build_object(
                'column', a.attname,
                'type', accepted.typname,
                'domain', own.typtype = 'd',
                'collation', (
                    {{ parts.collation("nullif(part.coll, a.attcollation)") }}
                ),
                'operators', ({{ parts.operators("opc") }})
            ) ORDER BY part.place)
        FROM
            unnest(k.partattrs::int2[], k.partclass::oid[], k.partcollation::oid[])
            WITH ORDINALITY AS part (attnum, class, coll, place)
        INNER JOIN pg_opclass AS opc ON part.class = opc.oid
        INNER JOIN pg_type AS accepted ON opc.opcintype = accepted.oid
        LEFT JOIN pg_attribute AS a ON k.partrelid = a.attrelid AND part.attnum = a.attnum
        LEFT JOIN pg_type AS own ON a.atttypid = own.oid
    ) AS key_parts,
    -- A probe names what the key is made of, which a caller with SELECT alone may have no right to.
    (
        SELECT min(concat(needed.type, ' ', needed.identity))
        FROM pg_depend AS d
        CROSS JOIN pg_identify_object(d.refclassid, d.refobjid, 0) AS needed
        CROSS JOIN to_regnamespace(needed.schema) AS home (oid)
        INNER JOIN pg_class AS top ON top.oid = $1::oid
        WHERE
            d.classid = 'pg_class'::regclass
            AND d.objid = k.partrelid
            AND d.objsubid = 0
            AND needed.type IN ('function', 'operator', 'operator class', 'collation', 'type')
            AND (
                (
                    home.oid <> top.relnamespace
                    AND NOT has_schema_privilege('public', home.oid, 'USAGE')
                )
                OR (
                    needed.type = 'function'
                    AND NOT has_function_privilege('public', d.refobjid, 'EXECUTE')
                )
            )
    ) AS private_object
FROM members
INNER JOIN pg_class AS c ON members.oid = c.oid
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
LEFT JOIN pg_partitioned_table AS k ON c.oid = k.partrelid
WHERE NOT members.detaching
