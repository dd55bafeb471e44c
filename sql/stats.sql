-- name: scans
-- The counters of the leaves and indexes $1. Reading them takes no lock and no privilege.
SELECT
    given.oid,
    pg_stat_get_numscans(given.oid) AS scans,
    pg_stat_get_tuples_returned(given.oid) AS entries,
    -- The count of live rows is lost in a reset, and is not kept on a standby.
    pg_stat_get_live_tuples(given.oid) > 0 OR c.reltuples > 0 AS has_rows
FROM unnest($1::oid[]) AS given (oid)
LEFT JOIN pg_class AS c ON given.oid = c.oid;

-- name: server
-- Whether the server counts, since when, and how often the functions $1 have been called.
SELECT
    clock_timestamp() AS taken_at,
    pg_stat_get_db_stat_reset_time(here.oid) AS reset_at,
    pg_is_in_recovery() AS standby,
    current_setting('track_counts')::bool AS counts_scans,
    current_setting('track_functions') <> 'none' AS counts_calls,
    (
        SELECT
            coalesce(
                json_object_agg(given.oid, coalesce(pg_stat_get_function_calls(given.oid), 0)), '{}'
            )
        FROM unnest($1::oid[]) AS given (oid)
    ) AS calls
FROM pg_database AS here
WHERE here.datname = current_database();
