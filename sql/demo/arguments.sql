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
) AS child
