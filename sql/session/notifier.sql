-- Whether notifications would come. Behind a pooler, $1 is not the server process's id.
SELECT
    pg_backend_pid() = $1::bigint AND NOT pg_is_in_recovery() AS can_listen,
    count(*) > 0 AS installed
FROM pg_event_trigger AS t
WHERE t.evtname = 'leafprobe_notify' AND t.evtenabled <> 'D'
