-- name: offers
-- The entries that ORMs may use, as JSON text, which all drivers read alike. This locks no table.
WITH closed AS MATERIALIZED (
    SELECT
        oid,
        pronamespace
    FROM pg_catalog.pg_proc
    WHERE
        proacl IS NOT NULL AND proname ~ '_(orm|match)_(?!many$)[a-z_]+$'
        AND NOT pg_catalog.has_function_privilege('public', oid, 'EXECUTE')
),

offers AS MATERIALIZED (
    SELECT
        c.oid,
        c.relname,
        c.relnamespace,
        d.description,
        c.relnamespace IN (SELECT closed.pronamespace FROM closed) OR EXISTS (
            SELECT 1 FROM pg_catalog.pg_attribute AS a
            WHERE a.attrelid = c.oid AND a.attacl IS NOT NULL
        ) AS is_restricted
    FROM pg_catalog.pg_proc AS p
    INNER JOIN pg_catalog.pg_type AS t ON p.proargtypes[0] = t.oid
    INNER JOIN pg_catalog.pg_class AS c ON t.typrelid = c.oid AND p.pronamespace = c.relnamespace
    INNER JOIN pg_catalog.pg_description AS d
        ON p.oid = d.objoid AND d.classoid = 'pg_catalog.pg_proc'::regclass
    WHERE
        p.proname LIKE '%\_orm\_offer' AND c.relkind = 'p'
        -- This is NULL for a function that has been dropped, even under an older snapshot.
        AND pg_catalog.has_function_privilege(p.oid, 'EXECUTE') IS NOT NULL
),

partitioned AS MATERIALIZED (
    SELECT
        pg_catalog.pg_partition_root(k.partrelid) AS root,
        pg_catalog.array_agg(DISTINCT a.attname) AS key_columns
    FROM pg_catalog.pg_partitioned_table AS k
    CROSS JOIN LATERAL pg_catalog.unnest(k.partattrs::int2[]) AS part (attnum)
    LEFT JOIN pg_catalog.pg_attribute AS a ON k.partrelid = a.attrelid AND part.attnum = a.attnum
    GROUP BY root
)

SELECT
    pg_catalog.json_build_object(
        'schema', n.nspname,
        'table', offers.relname,
        'remark', offers.description,
        'keys', partitioned.key_columns,
        'has_namesakes', EXISTS (
            SELECT 1 FROM pg_catalog.pg_class AS other
            WHERE other.relname = offers.relname AND other.oid <> offers.oid
        ),
        'joins_loosely', EXISTS (
            SELECT 1 FROM pg_catalog.pg_collation AS l
            WHERE NOT l.collisdeterministic
        ),
        -- The program may switch to any of its roles, and no statement must fail under one.
        'is_barred', offers.is_restricted AND EXISTS (
            SELECT 1 FROM pg_catalog.pg_roles AS r
            WHERE
                pg_catalog.pg_has_role(session_user, r.oid, 'MEMBER')
                AND pg_catalog.has_schema_privilege(r.oid, n.oid, 'USAGE')
                AND pg_catalog.has_any_column_privilege(r.oid, offers.oid, 'SELECT')
                AND r.rolname NOT LIKE 'pg\_%'
                AND (
                    NOT pg_catalog.has_table_privilege(r.oid, offers.oid, 'SELECT')
                    OR EXISTS (
                        SELECT 1 FROM closed
                        WHERE
                            closed.pronamespace = n.oid
                            AND NOT pg_catalog.has_function_privilege(r.oid, closed.oid, 'EXECUTE')
                    )
                )
        )
    )::text AS offer
FROM offers
INNER JOIN pg_catalog.pg_namespace AS n ON offers.relnamespace = n.oid
INNER JOIN partitioned ON offers.oid = partitioned.root
ORDER BY offers.oid, offers.description;

-- name: transaction
SELECT pg_catalog.transaction_timestamp() AS began;

-- name: visits
-- How often this transaction has scanned each leaf, and how many locks it holds on it.
WITH held AS MATERIALIZED (
    SELECT
        relation,
        count(*) AS locks
    FROM pg_catalog.pg_locks
    WHERE pid = pg_catalog.pg_backend_pid()
    GROUP BY relation
)

SELECT
    pg_catalog.pg_partition_root(c.oid)::text AS root,
    c.oid::regclass::text AS leaf,
    pg_catalog.pg_stat_get_xact_numscans(c.oid) + (
        SELECT coalesce(sum(pg_catalog.pg_stat_get_xact_numscans(i.indexrelid)), 0)
        FROM pg_catalog.pg_index AS i
        WHERE i.indrelid = c.oid
    ) AS scans,
    coalesce(held.locks, 0) AS locks
FROM pg_catalog.pg_class AS c
LEFT JOIN held ON c.oid = held.relation
WHERE c.relispartition AND c.relkind IN ('r', 'f');
