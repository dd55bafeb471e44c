{% import "seals/parts.sql.j2" as parts %}
-- What goes into the number of a seal that this transaction puts on the leaf $1. A rival is a
-- trigger with our name $2 that does not call our function $3. The id is the column $4 of the
-- table $5.
SELECT
    pg_current_xact_id()::xid::text::int8 AS armed,
    ({{ parts.path("$1::oid") }}) AS attached,
    (
        SELECT a.attnum FROM pg_attribute AS a
        WHERE a.attrelid = $1::oid AND a.attname = $4::name
    ) AS column_number,
    EXISTS(
        SELECT 1 FROM pg_trigger AS t
        WHERE t.tgrelid = $1::oid AND t.tgname = $2::name AND t.tgfoid <> $3::oid
    ) AS rival,
    EXISTS(
        SELECT 1 FROM pg_partition_ancestors($1::oid) AS up
        WHERE up.relid = $5::oid
    ) AS in_tree,
    (
        SELECT t.oid FROM pg_trigger AS t
        WHERE t.tgrelid = $1::oid AND t.tgname = $2::name
    ) AS trigger_oid,
    EXISTS(
        SELECT 1 FROM pg_trigger AS t
        WHERE
            t.tgrelid = $1::oid AND t.tgname = $2::name
            AND t.tgenabled = 'A' AND t.xmin = pg_current_xact_id()::xid
    ) AS done
