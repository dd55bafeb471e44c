-- A second id, whose values repeat: three tasks from all over the history get the same parent.
ALTER TABLE app.task_history ADD COLUMN parent_id uuid;

WITH family AS (
    SELECT
        h.task_id,
        h.fingerprint
    FROM app.task_history AS h
    ORDER BY h.fingerprint
    LIMIT 4
),

parent AS (
    SELECT family.task_id FROM family
    ORDER BY family.fingerprint
    LIMIT 1
)

UPDATE app.task_history AS child SET parent_id = parent.task_id
FROM family, parent
WHERE child.task_id = family.task_id AND family.task_id <> parent.task_id;

CREATE INDEX task_history_parent_id_idx ON app.task_history (parent_id);
