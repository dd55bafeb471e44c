{% import "seals/parts.sql.j2" as parts %}
-- The triggers that call the function $1: all, or those on the relations $2.
SELECT
    c.oid,
    n.nspname,
    c.relname,
    t.tgname,
    t.tgargs,
    pg_has_role(c.relowner, 'USAGE') AS may_change,
    {{ parts.version("t") }} AS armed,
    ({{ parts.path("c.oid") }}) AS attached
FROM pg_trigger AS t
INNER JOIN pg_class AS c ON t.tgrelid = c.oid
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
WHERE t.tgfoid = $1::oid AND ($2::oid[] IS NULL OR t.tgrelid = any($2::oid[]))
ORDER BY c.oid
