"""A table from id to partition key, which every writer has to keep up."""

CREATE = """
CREATE TABLE app.task_keys AS SELECT task_id, class, ended_at FROM app.task_history ORDER BY 1;
ALTER TABLE app.task_keys ADD PRIMARY KEY (task_id);
"""

# Two statements in one call. A join would be pruned only after it had locked and opened every leaf.
_READER = """
CREATE FUNCTION app.{name}(p_id uuid) RETURNS TABLE (id uuid, fingerprint text)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  v_class text;
  v_ended_at timestamptz;
BEGIN
  SELECT class, ended_at INTO v_class, v_ended_at FROM app.task_keys WHERE task_id = p_id;
  IF FOUND THEN
    RETURN QUERY {read};
  END IF;
END $$;
"""
_THROUGH_PARENT = """
SELECT task_id, command_fingerprint FROM app.task_history
WHERE task_id = p_id AND class = v_class AND ended_at = v_ended_at
"""
_NAMING_LEAF = """
EXECUTE format(
  'SELECT task_id, command_fingerprint FROM app.%I WHERE task_id = $1',
  'history_' || v_class || to_char(v_ended_at AT TIME ZONE 'UTC', '_YYYY_MM_DD')
) USING p_id
"""
READERS = _READER.format(name="parent_lookup", read=_THROUGH_PARENT) + _READER.format(
    name="leaf_lookup", read=_NAMING_LEAF
)
QUERIES = {
    "side table, through the parent": "SELECT * FROM app.parent_lookup($1)",
    "side table, naming the leaf": "SELECT * FROM app.leaf_lookup($1)",
}


def keeping_up(insert):
    """In the writer's own statement, which spares it a trigger."""
    return (
        f"WITH added AS ({insert} RETURNING task_id, class, ended_at) "
        "INSERT INTO app.task_keys SELECT * FROM added"
    )
