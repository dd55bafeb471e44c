-- Of the strays table or the run $1.
SELECT
    greatest(c.reltuples, 0)::int8 AS estimate,
    coalesce(pg_total_relation_size(c.oid), 0) AS bytes,
    pg_get_userbyid(c.relowner) AS owner_name,
    has_table_privilege(c.oid, 'SELECT') AS may_read,
    ARRAY(
        SELECT DISTINCT coalesce(nullif(given.grantee, 0)::regrole::text, 'PUBLIC')
        FROM aclexplode(c.relacl) AS given
        WHERE given.grantee <> c.relowner
    ) AS grantees,
    ARRAY(
        SELECT p.pubname FROM pg_publication_tables AS p
        WHERE p.tablename = c.relname AND quote_ident(p.schemaname)::regnamespace = c.relnamespace
    ) AS publications,
    EXISTS(SELECT 1 FROM pg_publication_rel AS r WHERE r.prrelid = c.oid) AS named
FROM pg_class AS c
WHERE c.oid = $1::oid
