-- name: columns
{% import "macros/catalog.sql.j2" as parts %}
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
    a.attname AS name,
    a.attnotnull AS not_null,
    own.oid AS type_oid,
    base.oid AS base_oid,
    base.typcategory::text AS category,
    btree.opcfamily AS family,
    base.typarray <> 0 AND base.typcategory <> 'A' AS batchable,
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
ORDER BY a.attnum;

-- name: facts
{% import "macros/catalog.sql.j2" as parts %}
-- All that readers depend on in the catalog, free of OIDs.
-- $1 is the table, $2 the live table, $3 and $4 their id columns, $5 the other configured columns.
WITH RECURSIVE members AS (
    {{ parts.members() }}
),

tree AS (
    SELECT
        c.oid,
        c.relkind <> 'p' AS is_leaf,
        members.detaching,
        format('%I.%I', n.nspname, c.relname) COLLATE "C" AS label,
        concat_ws(' ', parent.relname, pg_get_expr(c.relpartbound, 0), k.partstrat, (
            -- What a key's expressions call. To print them would take a lock.
            SELECT string_agg(used.label, ' ' ORDER BY used.label COLLATE "C")
            FROM pg_depend AS d
            CROSS JOIN pg_describe_object(d.refclassid, d.refobjid, 0) AS used (label)
            WHERE
                k.partexprs IS NOT NULL
                AND d.classid = 'pg_class'::regclass
                AND d.objid = k.partrelid
                AND d.refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass)
        )) AS shape
    FROM members
    INNER JOIN pg_class AS c ON members.oid = c.oid
    INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
    LEFT JOIN pg_class AS parent ON members.parent = parent.oid
    LEFT JOIN pg_partitioned_table AS k ON c.oid = k.partrelid
),

key_columns AS (
    SELECT DISTINCT
        used.attname,
        used.atttypid
    FROM pg_partitioned_table AS k
    CROSS JOIN LATERAL ({{ parts.key_columns() }}) AS used
    WHERE k.partrelid IN (SELECT tree.oid FROM tree WHERE NOT tree.is_leaf)
),

named AS (
    SELECT
        a.attrelid,
        jsonb_object_agg(a.attname, concat_ws(
            ' COLLATE ',
            format_type(a.atttypid, NULL),
            nullif(nullif(a.attcollation, 0), '"default"'::regcollation)::regcollation
        )) AS types
    FROM pg_attribute AS a
    WHERE
        a.attrelid IN ($1::oid, $2::oid)
        AND a.attnum > 0
        AND (
            a.attname = any($5::name[])
            OR (a.attrelid, a.attname) IN (($1::oid, $3::name), ($2::oid, $4::name))
            OR (a.attrelid = $1::oid AND a.attname IN (SELECT key_columns.attname FROM key_columns))
        )
    GROUP BY a.attrelid
)

SELECT
    jsonb_build_object(
        'leaves', count(*) FILTER (WHERE tree.is_leaf AND NOT tree.detaching),
        'detaching', coalesce(
            jsonb_agg(tree.label ORDER BY tree.label) FILTER (WHERE tree.detaching), '[]'
        ),
        'tree', left(encode(sha256(convert_to(
            string_agg(tree.label || tree.shape, ',' ORDER BY tree.label), 'UTF8'
        )), 'hex'), 32),
        'columns', coalesce((SELECT named.types FROM named WHERE named.attrelid = $1::oid), '{}'),
        'live_columns', coalesce(
            (SELECT named.types FROM named WHERE named.attrelid = $2::oid), '{}'
        ),
        'enum_labels', ARRAY(
            SELECT e.enumlabel FROM pg_enum AS e
            WHERE e.enumtypid IN (SELECT key_columns.atttypid FROM key_columns)
            ORDER BY e.enumlabel
        ),
        'row_security', EXISTS (
            SELECT 1 FROM pg_class AS c
            WHERE c.oid IN ($1::oid, $2::oid) AND c.relrowsecurity
        ),
        -- An index that a probe could walk whole: the id is not its first column, or the probe's
        -- conditions imply its IS NOT NULL predicate.
        'rival_index', EXISTS (
            SELECT 1
            FROM pg_index AS i
            INNER JOIN pg_attribute AS id
                ON
                    i.indrelid = id.attrelid
                    AND id.attname = CASE WHEN i.indrelid = $2::oid THEN $4::name ELSE $3::name END
            WHERE
                i.indrelid = any(ARRAY(SELECT members.oid FROM members) || $2::oid)
                AND i.indkey[0] <> id.attnum
                AND (id.attnum = any(i.indkey) OR i.indpred::text LIKE '%:nulltesttype 1%')
        )
    ) AS facts
FROM tree;

-- name: functions
{% import "macros/catalog.sql.j2" as parts %}
-- The functions in the schema $1 that have one of the names $2 or, with no schema, all that are
-- stamped or whose body starts with the mark $3.
SELECT
    p.oid,
    n.nspname AS schema,
    p.proname AS name,
    coalesce(p.proargnames, '{}') AS parameters,
    p.oid::regprocedure::text AS signature,
    obj_description(p.oid, 'pg_proc') AS remark,
    starts_with(ltrim(p.prosrc, E'\r\n'), $3) AS marked,
    has_function_privilege('public', p.oid, 'EXECUTE') AS open_to_all,
    {{ parts.digest() }} AS digest
FROM pg_proc AS p
INNER JOIN pg_namespace AS n ON p.pronamespace = n.oid
WHERE
    (n.nspname = $1::name AND p.proname = any($2::name[]))
    OR ($1::name IS NULL AND (
        starts_with(obj_description(p.oid, 'pg_proc'), 'leafprobe {')
        OR starts_with(ltrim(p.prosrc, E'\r\n'), $3)
    ))
ORDER BY p.proname, p.oid;

-- name: indexes
-- The indexes of the relations $1. Expressions are printed only if $2, as that takes a brief lock.
SELECT
    i.indrelid AS leaf,
    c.oid,
    n.nspname,
    c.relname,
    am.amname,
    i.indisvalid AS valid,
    i.indisunique AS is_unique,
    c.relispartition AS attached,
    CASE
        WHEN i.indpred IS NULL THEN NULL
        WHEN $2::bool THEN coalesce(pg_get_expr(i.indpred, i.indrelid), '')
        ELSE ''
    END AS predicate,
    (
        SELECT
            json_agg(json_build_array(
                a.attname,
                CASE
                    WHEN part.attnum = 0 AND $2::bool
                        THEN pg_get_indexdef(c.oid, part.place::int, FALSE)
                END,
                part.class,
                part.coll,
                part.flags,
                opc.opcdefault AND part.coll = a.attcollation
            ) ORDER BY part.place)
        FROM
            unnest(i.indkey::int2[], i.indclass::oid[], i.indcollation::oid[], i.indoption::int2[])
            WITH ORDINALITY AS part (attnum, class, coll, flags, place)
        LEFT JOIN pg_attribute AS a ON i.indrelid = a.attrelid AND part.attnum = a.attnum
        LEFT JOIN pg_opclass AS opc ON part.class = opc.oid
    ) AS parts
FROM pg_index AS i
INNER JOIN pg_class AS c ON i.indexrelid = c.oid
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
INNER JOIN pg_am AS am ON c.relam = am.oid
WHERE i.indrelid = any($1::oid[])
ORDER BY c.oid;

-- name: pulse
-- A number that changes with anything that could make readers stale. It compares row versions,
-- so it prints no bound and locks no table. It runs alone, under whatever search_path there is.
-- Beside it are the values of the sequences among the names, which a late write changes.
-- $1 are the tables and live tables, $2 their names in the config, $3 the functions' names.
-- noqa: disable=layout.spacing
WITH RECURSIVE members AS (
    SELECT pg_catalog.unnest($1::pg_catalog.oid[]) AS oid
    UNION ALL
    SELECT i.inhrelid
    FROM members
    INNER JOIN pg_catalog.pg_inherits AS i ON members.oid OPERATOR(pg_catalog.=) i.inhparent
),

versions AS (
    SELECT c.xmin FROM pg_catalog.pg_class AS c
    WHERE
        c.oid OPERATOR(pg_catalog.=) ANY(ARRAY(SELECT members.oid FROM members))
    UNION ALL
    SELECT i.xmin FROM pg_catalog.pg_inherits AS i
    WHERE i.inhdetachpending
    UNION ALL
    SELECT i.xmin FROM pg_catalog.pg_index AS i
    WHERE i.indrelid OPERATOR(pg_catalog.=) ANY(ARRAY(SELECT members.oid FROM members))
    UNION ALL
    SELECT c.xmin FROM pg_catalog.pg_class AS c
    WHERE c.relname OPERATOR(pg_catalog.=) ANY($2::pg_catalog.name[])
    UNION ALL
    SELECT a.xmin FROM pg_catalog.pg_attribute AS a
    WHERE a.attrelid OPERATOR(pg_catalog.=) ANY($1::pg_catalog.oid[])
    UNION ALL
    SELECT e.xmin FROM pg_catalog.pg_enum AS e
    UNION ALL
    SELECT p.xmin FROM pg_catalog.pg_proc AS p
    WHERE p.proname OPERATOR(pg_catalog.=) ANY($3::pg_catalog.name[])
    UNION ALL
    SELECT t.xmin FROM pg_catalog.pg_trigger AS t
    WHERE
        t.tgfoid OPERATOR(pg_catalog.=) ANY(ARRAY(
            SELECT p.oid FROM pg_catalog.pg_proc AS p
            WHERE p.proname OPERATOR(pg_catalog.=) ANY($3::pg_catalog.name[])
        ))
    UNION ALL
    SELECT t.xmin FROM pg_catalog.pg_event_trigger AS t
)

SELECT
    pg_catalog.sum(pg_catalog.hashtext(versions.xmin::pg_catalog.text)) AS pulse,
    ARRAY(
        SELECT pg_catalog.pg_sequence_last_value(c.oid) FROM pg_catalog.pg_class AS c
        WHERE
            c.relname OPERATOR(pg_catalog.=) ANY($2::pg_catalog.name[])
            AND c.relkind OPERATOR(pg_catalog.=) 'S'
            AND pg_catalog.has_table_privilege(c.oid, 'SELECT')
        ORDER BY c.oid
    ) AS marks
-- noqa: enable=all
FROM versions;

-- name: relation
-- The relation named $2 in the first of the schemas $1 that has one.
SELECT
    c.oid,
    n.nspname,
    c.relname,
    c.relkind::text AS kind,
    c.relispartition,
    c.relkind <> 'p' AND EXISTS (
        SELECT 1 FROM pg_inherits AS i WHERE i.inhparent = c.oid
    ) AS by_inheritance
FROM pg_class AS c
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
WHERE n.nspname = any($1::name[]) AND c.relname = $2::name
ORDER BY array_position($1::name[], n.nspname)
LIMIT 1;

-- name: rights
-- What stands in the way of publishing readers for the table $1 with the live table $2.
SELECT
    current_user AS role_name,
    current_setting('transaction_read_only')::bool AS read_only,
    pg_is_in_recovery() AS standby,
    has_schema_privilege(c.relnamespace, 'USAGE')
    AND has_schema_privilege(c.relnamespace, 'CREATE') AS may_create,
    has_table_privilege(c.oid, 'SELECT') AS may_read,
    coalesce(has_table_privilege($2::oid, 'SELECT'), TRUE) AS may_read_live
FROM pg_class AS c
WHERE c.oid = $1::oid;

-- name: roots
-- The tables that have partitions or inheritance children and no parent, and who may read them.
SELECT
    n.nspname,
    c.relname,
    c.relkind = 'r' AS by_inheritance,
    has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AS may_read
FROM pg_class AS c
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
WHERE
    (c.relkind = 'p' OR (c.relkind = 'r' AND c.oid IN (SELECT i.inhparent FROM pg_inherits AS i)))
    AND NOT EXISTS (SELECT 1 FROM pg_inherits AS i WHERE i.inhrelid = c.oid)
    AND c.relpersistence <> 't'
ORDER BY n.nspname, c.relname;

-- name: tables
-- Tables of the kinds $1 that are not partitions: candidates for a misspelt name.
SELECT
    n.nspname,
    c.relname
FROM pg_class AS c
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
WHERE strpos($1, c.relkind::text) > 0 AND NOT c.relispartition
ORDER BY c.oid DESC
LIMIT 5000;

-- name: tree
{% import "macros/catalog.sql.j2" as parts %}
-- The tree under the table $1, in one snapshot: a row for each relation, with a branch's key.
-- A branch comes after all that is below it.
WITH RECURSIVE members AS (
    {{ parts.members(depth=true) }}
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
ORDER BY members.depth DESC;
