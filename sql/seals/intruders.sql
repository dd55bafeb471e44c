{% import "seals/parts.sql.j2" as parts %}
-- Who else may put a trigger on the strays table $1, and the triggers that a stray's write refuses.
SELECT
    ARRAY(
        SELECT DISTINCT coalesce(nullif(given.grantee, 0)::regrole::text, 'PUBLIC')
        FROM aclexplode(c.relacl) AS given
        WHERE given.grantee <> c.relowner AND given.privilege_type = 'TRIGGER'
    ) AS grantees,
    ARRAY(
        SELECT t.tgname FROM pg_trigger AS t
        WHERE
            t.tgrelid = c.oid AND t.tgname <> 'keep_turns'
            AND {{ parts.untrusted("t", "c.relowner") }}
    ) AS triggers
FROM pg_class AS c
WHERE c.oid = $1::oid
