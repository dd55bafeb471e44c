-- Whether the server counts, since when, and how often the functions $1 have been called.
SELECT
    clock_timestamp() AS taken_at,
    pg_stat_get_db_stat_reset_time(here.oid) AS reset_at,
    pg_is_in_recovery() AS standby,
    current_setting('track_counts')::bool AS counts_scans,
    current_setting('track_functions') <> 'none' AS counts_calls,
    ARRAY(
        SELECT coalesce(pg_stat_get_function_calls(given.oid), 0)
        FROM unnest($1::oid[]) WITH ORDINALITY AS given (oid, place)
        ORDER BY given.place
    ) AS calls
FROM pg_database AS here
WHERE here.datname = current_database()
