-- The linter does not know event triggers.
DROP EVENT TRIGGER leafprobe_notify;  -- noqa: PRS
DROP FUNCTION leafprobe.notify_watchers();
