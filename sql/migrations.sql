-- name: blamed
-- Those of the objects $2, in the catalog $1, that the detail $3 of an error names. The server
-- describes them here as it did there, whatever its language, if the search_path is the same.
SELECT candidate.oid
FROM pg_catalog.unnest($2::pg_catalog.oid[]) AS candidate (oid)
WHERE pg_catalog.strpos(
    $3::pg_catalog.text,
    pg_catalog.pg_describe_object($1::pg_catalog.regclass, candidate.oid, 0)
) > 0;

-- name: functions
-- Every stamped function, with all that would be lost if it were dropped. This locks no table.
SELECT
    p.oid,
    n.nspname,
    p.proname,
    p.oid::regprocedure::text AS signature,
    d.description AS remark,
    p.proowner::regrole::text AS owner_name,
    (
        SELECT c.oid FROM pg_type AS t
        INNER JOIN pg_class AS c ON t.typrelid = c.oid AND c.relkind IN ('p', 'r')
        WHERE t.oid = p.prorettype
    ) AS root,
    (
        SELECT
            coalesce(json_agg(json_build_array(
                coalesce(nullif(acl.grantee, 0)::regrole::text, 'PUBLIC'), acl.is_grantable
            )), '[]')
        FROM aclexplode(nullif(coalesce(p.proacl, acldefault('f', p.proowner)), '{}')) AS acl
    ) AS grants,
    ARRAY(
        SELECT pg_describe_object(uses.classid, uses.objid, 0) FROM pg_depend AS uses
        WHERE uses.refclassid = d.classoid AND uses.refobjid = p.oid AND uses.deptype = 'n'
    ) AS dependents
FROM pg_description AS d
INNER JOIN pg_proc AS p ON d.objoid = p.oid
INNER JOIN pg_namespace AS n ON p.pronamespace = n.oid
WHERE d.classoid = 'pg_proc'::regclass AND starts_with(d.description, 'leafprobe {')
ORDER BY n.nspname, p.proname;

-- name: relation
-- The name of the relation $1, and its columns' numbers.
SELECT
    c.oid,
    n.nspname,
    c.relname,
    (
        SELECT coalesce(json_object_agg(a.attname, a.attnum), '{}') FROM pg_attribute AS a
        WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    ) AS numbers
FROM pg_class AS c
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
WHERE c.oid = $1::oid;
