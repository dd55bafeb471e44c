-- The present values of the settings $1.
SELECT
    wanted.setting,
    pg_catalog.current_setting(wanted.setting, TRUE) AS val
FROM pg_catalog.unnest($1::pg_catalog.text[]) AS wanted (setting)
