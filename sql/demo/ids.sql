-- $1 ids from all over the history, the same ones each time.
SELECT h.task_id FROM app.task_history AS h
ORDER BY h.fingerprint
LIMIT $1
