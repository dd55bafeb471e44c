-- name: create_schema
CREATE SCHEMA leafprobe;

-- name: drop_event_trigger
-- The linter does not know event triggers.
DROP EVENT TRIGGER leafprobe_notify;  -- noqa: PRS
DROP FUNCTION leafprobe.notify_watchers();

-- name: drop_objects
DROP VIEW IF EXISTS leafprobe.status;
DROP FUNCTION IF EXISTS leafprobe.seals(oid, name, oid, text);
DROP FUNCTION IF EXISTS leafprobe.seal_triggers(oid[], oid[], int8, oid[]);
DROP FUNCTION IF EXISTS leafprobe.store_stamp(text);
DROP FUNCTION IF EXISTS leafprobe.seal_numbers(oid, oid[], jsonb, jsonb);
DROP FUNCTION IF EXISTS leafprobe.store_prefix(text);
DROP FUNCTION IF EXISTS leafprobe.seal_hash(text);
DROP FUNCTION IF EXISTS leafprobe.seal_ground(oid, name, oid[], oid);
DROP FUNCTION IF EXISTS leafprobe.facts(oid, oid, name, name, name[]);
DROP FUNCTION IF EXISTS leafprobe.relation(text);
DROP FUNCTION IF EXISTS leafprobe.stamp(text);
DROP FUNCTION IF EXISTS leafprobe.named_columns(jsonb);
DROP FUNCTION IF EXISTS leafprobe.uuid7_born_at(uuid);
DROP FUNCTION IF EXISTS leafprobe.version();

-- name: drop_schema
DROP SCHEMA leafprobe RESTRICT;

-- name: event_trigger
-- Wakes watchers. It runs inside other people's DDL, so it must never be the cause of a failure.
CREATE OR REPLACE FUNCTION leafprobe.notify_watchers() RETURNS event_trigger
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- A full queue fails a commit, and a transaction that has notified cannot be prepared.
    IF pg_notification_queue_usage() < 0.1
        AND current_setting('max_prepared_transactions') = '0'
        AND NOT EXISTS (SELECT FROM pg_event_trigger_ddl_commands() WHERE schema_name = 'pg_temp')
    THEN
        PERFORM pg_notify('leafprobe', '');
    END IF;
EXCEPTION WHEN OTHERS THEN
    NULL;
END
$$;

-- The linter does not know event triggers.
CREATE EVENT TRIGGER leafprobe_notify ON ddl_command_end  -- noqa: PRS
WHEN tag IN (
    'CREATE TABLE', 'ALTER TABLE', 'DROP TABLE', 'CREATE FOREIGN TABLE', 'DROP FOREIGN TABLE',
    'CREATE INDEX', 'DROP INDEX', 'ALTER TYPE', 'DROP SCHEMA'
)
EXECUTE FUNCTION leafprobe.notify_watchers();

-- name: state
SELECT
    n.oid IS NOT NULL AS has_schema,
    coalesce(obj_description(n.oid, 'pg_namespace'), '') AS remark,
    coalesce(pg_has_role(n.nspowner, 'USAGE'), FALSE) AS owned,
    -- As DROP EXTENSION leaves it, or as an administrator made it for a role that cannot.
    NOT EXISTS (
        SELECT 1 FROM pg_depend AS d
        WHERE d.refclassid = 'pg_namespace'::regclass AND d.refobjid = n.oid
    ) AS empty,
    current_setting('is_superuser')::bool AS superuser,
    (
        SELECT e.extversion FROM pg_extension AS e
        WHERE e.extname = 'leafprobe'
    ) AS extension_version,
    (
        SELECT pg_has_role(t.evtowner, 'USAGE')
        FROM pg_event_trigger AS t
        INNER JOIN pg_proc AS p ON t.evtfoid = p.oid
        WHERE t.evtname = 'leafprobe_notify' AND p.pronamespace = n.oid
    ) AS owns_trigger
FROM (SELECT 'leafprobe'::name AS nspname) AS wanted
LEFT JOIN pg_namespace AS n ON wanted.nspname = n.nspname;
