{% import "catalog/parts.sql.j2" as catalog %}
{% import "seals/parts.sql.j2" as parts %}
-- What a sealed reader compares the table $1, whose id is $2, with. Pins name key columns,
-- functions and enum labels, so a reader has to know that each name still means the same.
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
        own.attname
    FROM pg_attribute AS own
    WHERE own.attrelid = $1::oid AND (own.attname = $2::name OR own.attname IN (
        SELECT used.attname FROM branches AS k
        CROSS JOIN LATERAL ({{ catalog.key_columns() }}) AS used
    ))
),

named_functions AS (
    SELECT
        p.oid,
        {{ parts.meaning("p") | indent(8) }} AS hash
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
        {{ parts.spelling("e") }} AS hash
    FROM pg_enum AS e
    WHERE EXISTS (
        SELECT 1 FROM branches AS k
        INNER JOIN pg_opclass AS opc ON opc.oid = any(k.partclass)
        WHERE opc.opcintype = 'anyenum'::regtype OR k.partexprs IS NOT NULL
    )
)

SELECT
    ARRAY(SELECT k.partrelid FROM branches AS k ORDER BY 1) AS branches,
    (SELECT array_agg(c.attnum ORDER BY c.attnum) FROM named_columns AS c) AS column_numbers,
    (SELECT array_agg(c.attname ORDER BY c.attnum) FROM named_columns AS c) AS column_names,
    ARRAY(SELECT named_functions.oid FROM named_functions ORDER BY 1) AS function_oids,
    ARRAY(SELECT named_labels.oid FROM named_labels ORDER BY 1) AS label_oids,
    (
        SELECT sum(hashint8({{ parts.version("i") }})) FROM pg_inherits AS i
        WHERE i.inhparent IN (SELECT k.partrelid FROM branches AS k)
    ) AS tree_sum,
    (
        SELECT sum(named.hash)
        FROM (
            SELECT named_functions.hash FROM named_functions
            UNION ALL
            SELECT named_labels.hash FROM named_labels
        ) AS named
    ) AS keys_sum
