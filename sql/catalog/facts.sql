{% import "catalog/parts.sql.j2" as parts %}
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
FROM tree
