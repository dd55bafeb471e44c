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
