SELECT
    pg_catalog.current_setting('search_path') AS search_path,
    pg_catalog.current_schemas(FALSE) AS schema_names
