{% import "seals/parts.sql.j2" as parts %}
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
FROM own
