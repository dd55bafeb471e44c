{% import "catalog/parts.sql.j2" as parts %}
-- The functions in the schema $1 that have one of the names $2 or, with no schema, all that are
-- stamped or whose body starts with the mark $3.
SELECT
    p.oid,
    n.nspname,
    p.proname,
    p.proargnames,
    p.oid::regprocedure::text AS signature,
    obj_description(p.oid, 'pg_proc') AS remark,
    starts_with(ltrim(p.prosrc, E'\r\n'), $3) AS marked,
    has_function_privilege('public', p.oid, 'EXECUTE') AS open_to_all,
    {{ parts.digest() }} AS digest
FROM pg_proc AS p
INNER JOIN pg_namespace AS n ON p.pronamespace = n.oid
WHERE
    (n.nspname = $1::name AND p.proname = any($2::name[]))
    OR ($1::name IS NULL AND (
        starts_with(obj_description(p.oid, 'pg_proc'), 'leafprobe {')
        OR starts_with(ltrim(p.prosrc, E'\r\n'), $3)
    ))
ORDER BY p.proname, p.oid
