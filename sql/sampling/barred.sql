-- The relations of this database that a reader would have to wait for.
SELECT l.relation
FROM pg_locks AS l
INNER JOIN pg_database AS d ON l.database = d.oid
WHERE l.locktype = 'relation' AND l.mode = 'AccessExclusiveLock' AND d.datname = current_database()
