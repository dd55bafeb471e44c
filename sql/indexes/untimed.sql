-- For a connection of our own, whose other timeouts are off already. A build waits for old
-- transactions as for locks, and only the deadline limits that.
SELECT pg_catalog.set_config('lock_timeout', '0', FALSE) AS lock_timeout
