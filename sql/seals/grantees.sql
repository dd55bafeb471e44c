-- The roles that default privileges give something to, when this role creates it.
SELECT given.grantee::regrole::text AS grantee
FROM pg_default_acl AS d
CROSS JOIN aclexplode(d.defaclacl) AS given
WHERE pg_get_userbyid(d.defaclrole) = current_user AND given.grantee NOT IN (0, d.defaclrole)
UNION
SELECT 'PUBLIC' AS grantee
