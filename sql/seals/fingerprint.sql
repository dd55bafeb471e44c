{% import "catalog/parts.sql.j2" as catalog %}
{% import "seals/parts.sql.j2" as parts %}
-- What a sealed reader compares the catalog with. The parameters are those of ground.sql. Pins name
-- key columns, functions and enum labels, so a reader also has to know that none has been renamed.
WITH RECURSIVE members AS (
    {{ catalog.members() }}
),

branches AS (
    SELECT k.* FROM pg_partitioned_table AS k
    WHERE k.partrelid IN (SELECT members.oid FROM members)
),

named_columns AS (
    SELECT
        own.attnum,
        own.xmin
    FROM pg_attribute AS own
    WHERE own.attrelid = $1::oid AND (own.attname = $2::name OR own.attname IN (
        SELECT used.attname FROM branches AS k
        CROSS JOIN LATERAL ({{ catalog.key_columns() }}) AS used
    ))
),

named_functions AS (
    SELECT
        p.oid,
        p.xmin
    FROM pg_proc AS p
    WHERE p.oid = any(ARRAY(
        SELECT d.refobjid FROM branches AS k
        INNER JOIN pg_depend AS d ON k.partrelid = d.objid AND d.classid = 'pg_class'::regclass
        WHERE d.refclassid = 'pg_proc'::regclass
    ))
),

named_labels AS (
    SELECT
        e.oid,
        e.xmin
    FROM pg_enum AS e
    WHERE EXISTS (
        SELECT 1 FROM branches AS k
        INNER JOIN pg_opclass AS opc ON opc.oid = any(k.partclass)
        WHERE opc.opcintype = 'anyenum'::regtype OR k.partexprs IS NOT NULL
    )
),

row_type AS (
    SELECT
        t.oid,
        t.xmin
    FROM pg_class AS c
    INNER JOIN pg_type AS t ON c.reltype = t.oid
    WHERE c.oid = $4::oid
)

SELECT
    ARRAY(SELECT k.partrelid FROM branches AS k ORDER BY 1) AS branches,
    ARRAY(SELECT named_columns.attnum FROM named_columns ORDER BY 1) AS column_numbers,
    ARRAY(SELECT named_functions.oid FROM named_functions ORDER BY 1) AS function_oids,
    ARRAY(SELECT named_labels.oid FROM named_labels ORDER BY 1) AS label_oids,
    (SELECT row_type.oid FROM row_type) AS type_oid,
    (
        SELECT sum(hashint8({{ parts.version("i") }})) FROM pg_inherits AS i
        WHERE i.inhparent IN (SELECT k.partrelid FROM branches AS k)
    ) AS tree_sum,
    (
        SELECT sum(hashint8({{ parts.version("named") }}))
        FROM (
            SELECT named_functions.xmin FROM named_functions
            UNION ALL
            SELECT named_labels.xmin FROM named_labels
        ) AS named
    ) AS keys_sum,
    (
        SELECT sum(hashint8({{ parts.version("named") }}))
        FROM (
            SELECT named_columns.xmin FROM named_columns
            UNION ALL
            SELECT p.xmin FROM pg_proc AS p
            WHERE p.oid = any($3::oid[])
            UNION ALL
            SELECT row_type.xmin FROM row_type
            UNION ALL
            SELECT g.xmin FROM pg_trigger AS g
            WHERE g.tgrelid = $4::oid
        ) AS named
    ) AS names_sum
