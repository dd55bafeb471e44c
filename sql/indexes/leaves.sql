{% import "catalog/parts.sql.j2" as parts %}
-- The leaves of the table $1 or, if it is a plain table, itself.
WITH RECURSIVE members AS (
    {{ parts.members() }}
)

SELECT
    c.oid,
    n.nspname,
    c.relname,
    c.relkind = 'f' AS is_foreign
FROM members
INNER JOIN pg_class AS c ON members.oid = c.oid
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
WHERE c.relkind <> 'p' AND NOT members.detaching AND (c.relispartition OR c.oid = $1::oid)
ORDER BY c.oid DESC
