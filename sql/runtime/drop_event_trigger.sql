DROP EVENT TRIGGER leafprobe_notify;
DROP FUNCTION leafprobe.notify_watchers();
