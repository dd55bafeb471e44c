-- name: armed
-- The triggers that call one of the functions $1, each with the root of its leaf's tree.
SELECT
    t.oid,
    t.tgrelid AS leaf,
    coalesce(pg_partition_root(t.tgrelid), t.tgrelid)::regclass::text AS root
FROM pg_trigger AS t
WHERE
    t.tgfoid = any($1::oid[])
    -- A migration's snapshot can be older than a leaf's drop.
    AND (pg_identify_object_as_address(t.tableoid, t.oid, 0)).object_names IS NOT NULL;

-- name: arming
{% import "macros/seals.sql.j2" as parts %}
-- For a seal that this transaction puts on the leaf $1 of the table $2, whose id is $3. $4 are its
-- triggers' names, $5 the store's trigger functions of any format, $6 its tag, $7 the seal's
-- word, and $8 the function to call.
WITH named AS (
    SELECT
        t.oid,
        t.tgname,
        t.tgfoid = any($5::oid[]) AS is_ours,
        t.tgenabled = 'A' AND t.xmin = pg_current_xact_id()::xid AS is_new
    FROM pg_trigger AS t
    WHERE t.tgrelid = $1::oid AND t.tgname = any($4::name[])
),

own AS (
    SELECT
        pg_current_xact_id()::xid AS armed,
        ({{ parts.path("$1::oid") }}) AS attached
)

SELECT
    {{ parts.number("$6::int8", "$7::oid", "own.armed", "own.attached") }} AS seal,
    extract(EPOCH FROM now())::int8 AS made_at,
    (
        SELECT a.attnum FROM pg_attribute AS a
        WHERE a.attrelid = $1::oid AND a.attname = $3::name
    ) AS column_number,
    EXISTS(
        SELECT 1 FROM pg_partition_ancestors($1::oid) AS up
        WHERE up.relid = $2::oid
    ) AS in_tree,
    has_function_privilege($8::oid, 'EXECUTE') AS may_call,
    (SELECT min(named.tgname) FROM named WHERE NOT named.is_ours) AS rival,
    (SELECT coalesce(jsonb_object_agg(named.tgname, named.oid), '{}') FROM named) AS triggers,
    (SELECT count(*) = cardinality($4::name[]) FROM named WHERE named.is_new) AS done
FROM own;

-- name: backend
SELECT pg_backend_pid() AS pid;

-- name: dumping
-- pg_dump locks no view, and fails if one is dropped while it reads the definitions.
SELECT 1 FROM pg_stat_activity AS a
WHERE a.datname = current_database() AND a.application_name = 'pg_dump';

-- name: filenode
SELECT pg_relation_filenode($1::text::regclass) AS filenode;

-- name: fingerprint
{% import "macros/catalog.sql.j2" as catalog %}
{% import "macros/seals.sql.j2" as parts %}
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
    ) AS keys_sum;

-- name: hold_trigger
-- Locks the trigger $5 on the table $3.$4, so that nobody else can drop it. It should be the
-- trigger $1, and call the function $2. Both functions read the present catalog.
SELECT
    named.objid = $1::oid AS is_held,
    strpos(pg_get_triggerdef(named.objid), ' FUNCTION ' || $2::oid::regproc || '(') > 0 AS is_ours
FROM pg_get_object_address('trigger', ARRAY[$3, $4, $5]::text[], '{}') AS named;

-- name: holders
-- The other transactions that hold a lock on one of the relations $1.
SELECT
    l.virtualtransaction,
    l.pid,
    concat_ws(', ', a.usename, nullif(a.application_name, ''), a.state) AS known,
    min(l.relation::regclass::text) AS relation
FROM pg_locks AS l
LEFT JOIN pg_stat_activity AS a ON l.pid = a.pid
WHERE
    l.granted AND l.relation = any($1::oid[]) AND l.pid IS DISTINCT FROM pg_backend_pid()
    AND l.mode <> 'SIReadLock'
    AND l.database = (SELECT d.oid FROM pg_database AS d WHERE d.datname = current_database())
GROUP BY l.virtualtransaction, l.pid, a.usename, a.application_name, a.state;

-- name: id_column
-- What could make a seal on the column $2 of the table $1 unsound.
SELECT
    a.attnum,
    a.atttypid AS type_oid,
    a.attgenerated <> '' AS is_generated,
    coalesce(NOT coll.collisdeterministic, FALSE) AS is_loose
FROM pg_attribute AS a
LEFT JOIN pg_collation AS coll ON a.attcollation = coll.oid
WHERE a.attrelid = $1::oid AND a.attname = $2::name;

-- name: inserts
-- The rows that each of the leaves $1 has taken, and the last ANALYZE if nothing came after it.
SELECT
    leaf.oid,
    pg_stat_get_tuples_inserted(leaf.oid) AS inserted,
    CASE
        WHEN pg_stat_get_mod_since_analyze(leaf.oid) = 0
            THEN extract(EPOCH FROM greatest(
                pg_stat_get_last_analyze_time(leaf.oid), pg_stat_get_last_autoanalyze_time(leaf.oid)
            ))::float8
    END AS analyzed
FROM unnest($1::oid[]) AS leaf (oid);

-- name: maker
-- For making a part of the store whose fuse is $1: its owner, the roles that default privileges
-- would give something to, and this transaction.
SELECT
    coalesce(
        (SELECT pg_get_userbyid(c.relowner) FROM pg_class AS c WHERE c.oid = $1::oid), current_user
    ) AS owner_name,
    ARRAY(
        SELECT given.grantee::regrole::text
        FROM pg_default_acl AS d
        CROSS JOIN aclexplode(d.defaclacl) AS given
        WHERE
            pg_get_userbyid(d.defaclrole) = current_user AND given.grantee NOT IN (0, d.defaclrole)
        UNION
        SELECT 'PUBLIC'
    ) AS grantees,
    pg_current_xact_id()::text::int8 AS turn;

-- name: objects
{% import "macros/seals.sql.j2" as parts %}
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
    found.kind,
    found.oid,
    found.nspname,
    found.object_name,
    found.remark,
    found.body,
    found.owner_oid,
    found.definer,
    found.filenode,
    found.unlogged,
    pg_has_role(found.owner_oid, 'USAGE') AS may_change,
    CASE found.kind
        WHEN 'FUNCTION' THEN found.oid::regprocedure::text
        ELSE found.oid::regclass::text
    END AS signature,
    CASE found.kind
        WHEN 'FUNCTION' THEN FALSE
        WHEN 'MATERIALIZED VIEW' THEN has_table_privilege(found.owner_oid, found.oid, 'SELECT')
        ELSE has_table_privilege('public', found.oid, 'SELECT')
    END IS TRUE AS readable,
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
    found.object_name;

-- name: own_triggers
-- The triggers on the leaf $2 that call one of the functions $1. Whatever our snapshot, the names
-- are the present ones, and a trigger that has been dropped has none.
SELECT
    t.oid,
    t.tgfoid,
    own.object_names[1] AS nspname,
    own.object_names[2] AS relname,
    own.object_names[3] AS tgname,
    c.relkind = 'r' AND has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE') AS may_lock
FROM pg_trigger AS t
INNER JOIN pg_class AS c ON t.tgrelid = c.oid
CROSS JOIN LATERAL pg_identify_object_as_address(t.tableoid, t.oid, 0) AS own
WHERE t.tgfoid = any($1::oid[]) AND t.tgrelid = $2::oid AND own.object_names IS NOT NULL;

-- name: readable
-- Whether the names $1 still stand for the leaves $2, and this role sees all their rows.
SELECT
    bool_and(
        to_regclass(leaf.spelt) IS NOT DISTINCT FROM leaf.oid AND NOT row_security_active(leaf.oid)
    ) AS readable
FROM unnest($1::text[], $2::oid[]) AS leaf (spelt, oid);

-- name: sizes
-- Of the relations $1. An outsider may read one of them, but not the column $3 of the table $2.
SELECT
    c.oid,
    coalesce(pg_total_relation_size(c.oid), 0) AS bytes,
    c.relispopulated AND pg_relation_size(c.oid) > 0 AS filled,
    ARRAY(
        SELECT coalesce(nullif(given.grantee, 0)::regrole::text, 'PUBLIC')
        FROM aclexplode(c.relacl) AS given
        WHERE
            c.relkind = 'm' AND given.privilege_type = 'SELECT' AND given.grantee <> c.relowner
            AND NOT has_column_privilege(given.grantee, $2::oid, $3::int2, 'SELECT')
    ) AS outsiders
FROM pg_class AS c
WHERE c.oid = any($1::oid[]);

-- name: triggers
{% import "macros/seals.sql.j2" as parts %}
-- The relations whose triggers call one of the functions $1: all, or those among $2. A seal has a
-- number only if its triggers are as they were made, for the tag $3 and one of the words $4.
-- Their arguments start with the tag, the mark and the number, as in TriggerArguments.
WITH armed AS (
    SELECT
        t.tgrelid,
        array_agg(DISTINCT t.tgfoid) AS functions,
        (array_agg(t.tgargs))[1] AS tgargs,
        min({{ parts.version("t") }}) AS armed,
        count(*) = 4 AND count(DISTINCT {{ parts.version("t") }}) = 1 AS is_whole
    FROM pg_trigger AS t
    WHERE
        t.tgfoid = any($1::oid[]) AND ($2::oid[] IS NULL OR t.tgrelid = any($2::oid[]))
        AND NOT starts_with(t.tgname, 'keep_')  -- those are on the table of format 2
    GROUP BY t.tgrelid
),

placed AS MATERIALIZED (
    SELECT
        armed.*,
        given.field[2]::int4 AS mark,
        given.field[3] AS claimed,
        ($4::oid[])[given.field[2]::int4 / 40 + 1] AS word,
        ({{ parts.path("armed.tgrelid") }}) AS attached
    FROM armed
    LEFT JOIN regexp_match(
        encode(armed.tgargs, 'escape'), '^(\d+).000(\d{1,7}).000(-?\d+)'
    ) AS given (field) ON given.field[1] = $3::int8::text
)

SELECT
    c.oid,
    n.nspname,
    c.relname,
    placed.functions,
    placed.tgargs,
    placed.armed,
    placed.attached,
    placed.mark,
    pg_has_role(c.relowner, 'USAGE') AS may_change,
    CASE
        WHEN
            placed.is_whole AND placed.claimed
            = {{ parts.number("$3::int8", "placed.word", "placed.armed", "placed.attached") }}::text
            THEN placed.claimed::int8
    END AS seal
FROM placed
INNER JOIN pg_class AS c ON placed.tgrelid = c.oid
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
ORDER BY c.oid;

-- name: used_marks
-- The arguments of the triggers that read the sequence $1.
SELECT DISTINCT t.tgargs
FROM pg_depend AS d
INNER JOIN pg_trigger AS t ON d.objid = t.oid AND d.classid = t.tableoid
WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = $1::oid;

-- name: values
-- The values of the sequences $1.
SELECT pg_sequence_last_value(own.oid) AS val
FROM unnest($1::oid[]) WITH ORDINALITY AS own (oid, n)
ORDER BY own.n;

-- name: waiters
-- Who waits for the server process $1, and has others queue behind it. A sealer that waits for its
-- turn does not count, but a migration that holds a table meanwhile does.
WITH locks AS MATERIALIZED (SELECT * FROM pg_locks)

SELECT waiting.pid
FROM locks AS waiting
WHERE
    NOT waiting.granted
    AND $1::int4 = any(pg_blocking_pids(waiting.pid))
    AND (waiting.locktype <> 'advisory' OR EXISTS (
        SELECT 1 FROM locks AS held
        WHERE held.pid = waiting.pid AND held.mode = 'AccessExclusiveLock'
    ));
