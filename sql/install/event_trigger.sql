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
