-- The tree under the table $1, in one snapshot: a row for each relation, with a branch's key.
WITH RECURSIVE members AS (
    {% include "catalog/parts/members.sql" %}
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
        SELECT used.attname FROM ({% include "catalog/parts/key_columns.sql" %}) AS used
        ORDER BY array_position(k.partattrs::int2[], used.attnum), used.attnum
    ) AS key_columns,
    (
        SELECT
            json_agg(json_build_object(
                'column', a.attname,
                'type', accepted.typname,
                'domain', a.atttypid IN (SELECT t.oid FROM pg_type AS t WHERE t.oid = a.atttypid AND t.typtype = 'd'),
                'collation', (
                    {% with oid = "nullif(part.coll, a.attcollation)" %}{% include "catalog/parts/collation.sql" %}{% endwith %}
                ),
                'operators', ({% with class = "opc" %}{% include "catalog/parts/operators.sql" %}{% endwith %})
            ) ORDER BY part.place)
        FROM
            unnest(k.partattrs::int2[], k.partclass::oid[], k.partcollation::oid[])
            WITH ORDINALITY AS part (attnum, class, coll, place)
        INNER JOIN pg_opclass AS opc ON part.class = opc.oid
        INNER JOIN pg_type AS accepted ON opc.opcintype = accepted.oid
        LEFT JOIN pg_attribute AS a ON k.partrelid = a.attrelid AND part.attnum = a.attnum
    ) AS key_parts,
    -- A probe names what the key is made of, which a caller with SELECT alone may not be allowed to.
    CASE WHEN k.partrelid IS NOT NULL THEN (
        SELECT min(concat(needed.type, ' ', needed.identity))
        FROM pg_depend AS d
        CROSS JOIN pg_identify_object(d.refclassid, d.refobjid, 0) AS needed
        WHERE
            d.classid = 'pg_class'::regclass
            AND d.objid = k.partrelid
            AND d.objsubid = 0
            AND needed.type IN ('function', 'operator', 'operator class', 'collation', 'type')
            AND (
                (needed.type = 'function' AND NOT has_function_privilege('public', d.refobjid, 'EXECUTE'))
                OR (
                    to_regnamespace(needed.schema) <> (SELECT top.relnamespace FROM pg_class AS top WHERE top.oid = $1::oid)
                    AND NOT has_schema_privilege('public', to_regnamespace(needed.schema), 'USAGE')
                )
            )
    ) END AS private_object
FROM members
INNER JOIN pg_class AS c ON members.oid = c.oid
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
LEFT JOIN pg_partitioned_table AS k ON c.oid = k.partrelid
WHERE NOT members.detaching
