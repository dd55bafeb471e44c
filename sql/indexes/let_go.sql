-- A statement with parameters keeps its snapshot until the next one, and a build would wait for it.
SELECT pg_stat_clear_snapshot()
