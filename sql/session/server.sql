SELECT
    extract(EPOCH FROM now())::float8 AS now,
    current_setting('max_locks_per_transaction')::int
    * current_setting('max_connections')::int AS lock_slots
