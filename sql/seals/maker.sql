-- For making a part of the store whose fuse is $1: its owner, the roles that default privileges
-- would give something to, and this transaction.
SELECT
    coalesce(
        (SELECT pg_get_userbyid(c.relowner) FROM pg_class AS c WHERE c.oid = $1::oid), current_user
    ) AS owner_name,
    ARRAY(
        SELECT given.grantee::regrole::text
        FROM pg_default_acl AS d
        CROSS JOIN aclexplode(d.defaclacl) AS given
        WHERE
            pg_get_userbyid(d.defaclrole) = current_user AND given.grantee NOT IN (0, d.defaclrole)
        UNION
        SELECT 'PUBLIC'
    ) AS grantees,
    pg_current_xact_id()::text::int8 AS turn
