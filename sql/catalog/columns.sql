{% import "catalog/parts.sql.j2" as parts %}
-- The columns of the relation $1, each with the type under its domains and that type's btree order.
WITH RECURSIVE peeled AS (
    SELECT
        a.attnum,
        a.atttypid AS type_oid
    FROM pg_attribute AS a
    WHERE a.attrelid = $1::oid AND a.attnum > 0 AND NOT a.attisdropped
    UNION ALL
    SELECT
        peeled.attnum,
        t.typbasetype
    FROM peeled
    INNER JOIN pg_type AS t ON peeled.type_oid = t.oid
    WHERE t.typtype = 'd'
)

SELECT
    a.attname,
    a.attnotnull,
    own.oid AS type_oid,
    base.oid AS base_oid,
    base.typarray AS array_oid,
    base.typcategory::text AS category,
    btree.opcfamily AS family,
    ARRAY[own_schema.nspname, own.typname] AS type_name,
    ARRAY[base_schema.nspname, base.typname] AS base_name,
    format_type(a.atttypid, NULL) AS type_text,
    -- A caller may have no right to name it, and a batch needs it only if it changes equality.
    ({{ parts.collation("a.attcollation", nameable=true) }}) AS collation_name,
    ({{ parts.operators("btree") }}) AS operators,
    ARRAY(
        SELECT c.casttarget FROM pg_cast AS c
        WHERE c.castsource = base.oid AND c.castcontext = 'i'
    ) AS widens_to,
    a.attidentity <> '' OR EXISTS (
        SELECT 1 FROM pg_attrdef AS def
        INNER JOIN pg_depend AS d ON def.oid = d.objid AND d.classid = 'pg_attrdef'::regclass
        INNER JOIN pg_sequence AS s ON d.refobjid = s.seqrelid
        WHERE
            def.adrelid = a.attrelid
            AND def.adnum = a.attnum
            AND d.refclassid = 'pg_class'::regclass
    ) AS from_sequence
FROM peeled
INNER JOIN pg_attribute AS a ON peeled.attnum = a.attnum AND a.attrelid = $1::oid
INNER JOIN pg_type AS own ON a.atttypid = own.oid
INNER JOIN pg_namespace AS own_schema ON own.typnamespace = own_schema.oid
INNER JOIN pg_type AS base ON peeled.type_oid = base.oid AND base.typtype <> 'd'
INNER JOIN pg_namespace AS base_schema ON base.typnamespace = base_schema.oid
LEFT JOIN LATERAL (
    -- The class that CREATE INDEX would choose: the type's own, else one that accepts it.
    SELECT
        opc.opcfamily,
        opc.opcintype
    FROM pg_opclass AS opc
    INNER JOIN pg_am AS am ON opc.opcmethod = am.oid
    INNER JOIN pg_type AS accepted ON opc.opcintype = accepted.oid
    WHERE
        am.amname = 'btree'
        AND opc.opcdefault
        AND (
            accepted.oid = base.oid
            OR (accepted.typname = 'anyarray' AND base.typcategory = 'A')
            OR (accepted.typname, base.typtype) IN (
                ('anyenum', 'e'), ('anyrange', 'r'), ('anymultirange', 'm'), ('record', 'c')
            )
            OR accepted.oid IN (
                SELECT c.casttarget FROM pg_cast AS c
                WHERE c.castsource = base.oid AND c.castmethod = 'b' AND c.castcontext = 'i'
            )
        )
    ORDER BY accepted.oid = base.oid DESC, accepted.typispreferred DESC
    LIMIT 1
) AS btree ON TRUE
ORDER BY a.attnum
