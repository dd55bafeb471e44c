-- Who waits for the server process $1, and has others queue behind it. A sealer that waits for its
-- turn does not count, but a migration that holds a table meanwhile does.
WITH locks AS MATERIALIZED (SELECT * FROM pg_locks)

SELECT waiting.pid
FROM locks AS waiting
WHERE
    NOT waiting.granted
    AND $1::int4 = any(pg_blocking_pids(waiting.pid))
    AND (waiting.locktype <> 'advisory' OR EXISTS (
        SELECT 1 FROM locks AS held
        WHERE held.pid = waiting.pid AND held.mode = 'AccessExclusiveLock'
    ))
