SELECT ARRAY[coll_schema.nspname, coll.collname]
FROM pg_collation AS coll
INNER JOIN pg_namespace AS coll_schema ON coll.collnamespace = coll_schema.oid
WHERE coll.oid = {{ oid }}
