SELECT
    NOT pg_is_in_recovery() AS can_listen,
    count(*) > 0 AS installed
FROM pg_event_trigger AS t
WHERE t.evtname = 'leafprobe_notify' AND t.evtenabled <> 'D'
