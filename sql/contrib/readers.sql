-- The stamped functions that return a partitioned table's rows and that this role may call, each
-- as JSON text, which all drivers read alike. This locks no table.
WITH RECURSIVE readers AS MATERIALIZED (
    SELECT
        c.oid AS root,
        p.proname,
        p.proargtypes,
        d.description
    FROM pg_catalog.pg_partitioned_table AS k
    INNER JOIN pg_catalog.pg_class AS c ON k.partrelid = c.oid AND NOT c.relispartition
    INNER JOIN pg_catalog.pg_depend AS uses
        ON
            uses.refclassid = 'pg_catalog.pg_type'::regclass
            AND c.reltype = uses.refobjid
            AND uses.classid = 'pg_catalog.pg_proc'::regclass
    INNER JOIN pg_catalog.pg_proc AS p ON uses.objid = p.oid AND c.relnamespace = p.pronamespace
    INNER JOIN pg_catalog.pg_description AS d ON p.oid = d.objoid AND uses.classid = d.classoid
    WHERE
        p.provolatile = 's'
        AND pg_catalog.starts_with(d.description, 'leafprobe {')
        AND pg_catalog.has_function_privilege(p.oid, 'EXECUTE')
        AND pg_catalog.has_table_privilege(c.oid, 'SELECT')
),

members AS (
    SELECT DISTINCT
        root,
        root AS oid
    FROM readers
    UNION ALL
    SELECT
        members.root,
        i.inhrelid
    FROM members
    INNER JOIN pg_catalog.pg_inherits AS i ON members.oid = i.inhparent
),

key_columns AS MATERIALIZED (
    SELECT
        members.root,
        a.attname,
        bool_or(members.oid = members.root) AS at_the_top
    FROM members
    INNER JOIN pg_catalog.pg_partitioned_table AS k ON members.oid = k.partrelid
    INNER JOIN pg_catalog.pg_attribute AS a
        ON k.partrelid = a.attrelid AND a.attnum = any(k.partattrs)
    GROUP BY members.root, a.attname
),

-- In tgtype, 1 is FOR EACH ROW, 2 is BEFORE, and 24 is DELETE or UPDATE. A seal's own triggers
-- may fire any number of times.
minding AS MATERIALIZED (
    SELECT DISTINCT members.root
    FROM members
    INNER JOIN pg_catalog.pg_trigger AS g ON members.oid = g.tgrelid
    WHERE
        g.tgtype & 24 <> 0 AND g.tgtype & 3 <> 1
        AND NOT pg_catalog.starts_with(g.tgname, '~leafprobe_')
)

SELECT
    pg_catalog.json_build_object(
        'schema', n.nspname,
        'table', c.relname,
        'function', readers.proname,
        'remark', readers.description,
        'visible', pg_catalog.pg_table_is_visible(c.oid),
        'types', ARRAY(
            SELECT ARRAY[type_schema.nspname, t.typname]
            FROM unnest(readers.proargtypes::oid[]) WITH ORDINALITY AS argument (oid, place)
            INNER JOIN pg_catalog.pg_type AS t ON argument.oid = t.oid
            INNER JOIN pg_catalog.pg_namespace AS type_schema ON t.typnamespace = type_schema.oid
            ORDER BY argument.place
        ),
        'keys', ARRAY(
            SELECT k.attname FROM key_columns AS k
            WHERE k.root = c.oid
            ORDER BY k.attname
        ),
        'root_keys', ARRAY(
            SELECT k.attname FROM key_columns AS k
            WHERE k.root = c.oid AND k.at_the_top
            ORDER BY k.attname
        ),
        'has_expression', EXISTS (
            SELECT 1 FROM members
            INNER JOIN pg_catalog.pg_partitioned_table AS k ON members.oid = k.partrelid
            WHERE members.root = c.oid AND k.partexprs IS NOT NULL
        ),
        'minds_attempts', c.oid IN (SELECT minding.root FROM minding)
    )::text AS reader
FROM readers
INNER JOIN pg_catalog.pg_class AS c ON readers.root = c.oid
INNER JOIN pg_catalog.pg_namespace AS n ON c.relnamespace = n.oid
ORDER BY c.oid, readers.proname
