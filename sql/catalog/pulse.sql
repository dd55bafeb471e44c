-- A number that changes with anything that could make readers stale. It compares row versions,
-- so it prints no bound and locks no table. It runs alone, under whatever search_path there is.
-- Beside it are the values of the sequences among the names, which a late write changes.
-- $1 are the tables and live tables, $2 their names in the config, $3 the functions' names.
-- noqa: disable=layout.spacing
WITH RECURSIVE members AS (
    SELECT pg_catalog.unnest($1::pg_catalog.oid[]) AS oid
    UNION ALL
    SELECT i.inhrelid
    FROM members
    INNER JOIN pg_catalog.pg_inherits AS i ON members.oid OPERATOR(pg_catalog.=) i.inhparent
),

versions AS (
    SELECT c.xmin FROM pg_catalog.pg_class AS c
    WHERE
        c.oid OPERATOR(pg_catalog.=) ANY(ARRAY(SELECT members.oid FROM members))
    UNION ALL
    SELECT i.xmin FROM pg_catalog.pg_inherits AS i
    WHERE i.inhdetachpending
    UNION ALL
    SELECT i.xmin FROM pg_catalog.pg_index AS i
    WHERE i.indrelid OPERATOR(pg_catalog.=) ANY(ARRAY(SELECT members.oid FROM members))
    UNION ALL
    SELECT c.xmin FROM pg_catalog.pg_class AS c
    WHERE c.relname OPERATOR(pg_catalog.=) ANY($2::pg_catalog.name[])
    UNION ALL
    SELECT a.xmin FROM pg_catalog.pg_attribute AS a
    WHERE a.attrelid OPERATOR(pg_catalog.=) ANY($1::pg_catalog.oid[])
    UNION ALL
    SELECT e.xmin FROM pg_catalog.pg_enum AS e
    UNION ALL
    SELECT p.xmin FROM pg_catalog.pg_proc AS p
    WHERE p.proname OPERATOR(pg_catalog.=) ANY($3::pg_catalog.name[])
    UNION ALL
    SELECT t.xmin FROM pg_catalog.pg_trigger AS t
    WHERE
        t.tgfoid OPERATOR(pg_catalog.=) ANY(ARRAY(
            SELECT p.oid FROM pg_catalog.pg_proc AS p
            WHERE p.proname OPERATOR(pg_catalog.=) ANY($3::pg_catalog.name[])
        ))
    UNION ALL
    SELECT t.xmin FROM pg_catalog.pg_event_trigger AS t
)

SELECT
    pg_catalog.sum(pg_catalog.hashtext(versions.xmin::pg_catalog.text)) AS pulse,
    ARRAY(
        SELECT pg_catalog.pg_sequence_last_value(c.oid) FROM pg_catalog.pg_class AS c
        WHERE
            c.relname OPERATOR(pg_catalog.=) ANY($2::pg_catalog.name[])
            AND c.relkind OPERATOR(pg_catalog.=) 'S'
            AND pg_catalog.has_table_privilege(c.oid, 'SELECT')
        ORDER BY c.oid
    ) AS marks
FROM versions
