SELECT
    coalesce(sum(pg_relation_size(given.oid)), 0)::bigint AS bytes,
    coalesce(sum(pg_stat_get_numscans(given.oid)), 0)::bigint AS scans
FROM unnest($1::oid[]) AS given (oid)
