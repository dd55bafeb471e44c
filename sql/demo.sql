-- name: arguments
-- Ids from all over the history: of tasks, of their parents, and of tasks that never were.
SELECT
    array_agg(child.task_id) AS tasks,
    array_agg(child.parent_id) AS parents,
    array_agg(app.new_id(-1, child.enqueued_at)) AS absent
FROM (
    SELECT
        h.task_id,
        h.parent_id,
        h.enqueued_at
    FROM app.task_history AS h
    WHERE h.parent_id IS NOT NULL
    ORDER BY h.fingerprint
    LIMIT 200
) AS child;

-- name: ids
-- $1 ids from all over the history, the same ones each time.
SELECT h.task_id FROM app.task_history AS h
ORDER BY h.fingerprint
LIMIT $1;

-- name: parents
-- A second id, whose values repeat: every fiftieth task is the parent of the three after it.
ALTER TABLE app.task_history ADD COLUMN parent_id uuid;

WITH numbered AS (
    SELECT
        h.task_id,
        (h.result ->> 'n')::int AS n
    FROM app.task_history AS h
)

UPDATE app.task_history AS child SET parent_id = parent.task_id
FROM numbered AS parent
WHERE
    (child.result ->> 'n')::int % 50 BETWEEN 1 AND 3
    AND parent.n = (child.result ->> 'n')::int / 50 * 50;

CREATE INDEX task_history_parent_id_idx ON app.task_history (parent_id);
