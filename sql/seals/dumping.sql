-- pg_dump locks no view, and fails if one is dropped while it reads the definitions.
SELECT 1 FROM pg_stat_activity AS a
WHERE a.datname = current_database() AND a.application_name = 'pg_dump'
