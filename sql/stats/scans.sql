-- The counters of the leaves and indexes $1. Reading them takes no lock and no privilege.
SELECT
    given.oid,
    pg_stat_get_numscans(given.oid) AS scans,
    pg_stat_get_tuples_returned(given.oid) AS entries,
    -- The count of live rows is lost in a reset, and is not kept on a standby.
    pg_stat_get_live_tuples(given.oid) > 0 OR c.reltuples > 0 AS has_rows
FROM unnest($1::oid[]) AS given (oid)
LEFT JOIN pg_class AS c ON given.oid = c.oid
