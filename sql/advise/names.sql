-- The users' relations but for leaves, and the functions whose bodies the planner may take in.
-- A statement can reach a partitioned table only by a name that `leads` there.
SELECT
    c.oid,
    n.nspname,
    c.relname AS name,
    c.relkind = 'p' AND NOT c.relispartition AS is_root,
    c.relkind IN ('p', 'v') OR c.relhasrules OR c.relrowsecurity AS leads,
    FALSE AS is_function
FROM pg_class AS c
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
WHERE
    c.relkind IN ('r', 'p', 'v', 'm', 'f')
    AND (c.relkind = 'p' OR NOT c.relispartition)
    AND c.relpersistence <> 't'
    AND n.nspname NOT IN ('pg_catalog', 'information_schema')
    AND c.relname <> 'pg_stat_statements'
UNION ALL
SELECT
    p.oid,
    n.nspname,
    p.proname AS name,
    FALSE AS is_root,
    TRUE AS leads,
    TRUE AS is_function
FROM pg_proc AS p
INNER JOIN pg_namespace AS n ON p.pronamespace = n.oid
INNER JOIN pg_language AS l ON p.prolang = l.oid
WHERE
    l.lanname = 'sql'
    AND p.proretset
    AND p.provolatile <> 'v'
    AND p.proconfig IS NULL
    AND n.nspname NOT IN ('pg_catalog', 'information_schema')
