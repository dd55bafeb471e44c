{% import "seals/parts.sql.j2" as parts %}
-- Who else may put a trigger on the strays table $1, and the triggers on it that are not ours.
WITH theirs AS (
    SELECT
        t.tgname,
        {{ parts.untrusted("t", "c.relowner") }} AS untrusted
    FROM pg_trigger AS t
    INNER JOIN pg_class AS c ON t.tgrelid = c.oid
    WHERE c.oid = $1::oid AND t.tgname NOT IN ('keep_strays', 'keep_turns', 'keep_warning')
)

SELECT
    ARRAY(
        SELECT DISTINCT coalesce(nullif(given.grantee, 0)::regrole::text, 'PUBLIC')
        FROM aclexplode(c.relacl) AS given
        WHERE given.grantee <> c.relowner AND given.privilege_type = 'TRIGGER'
    ) AS grantees,
    ARRAY(SELECT theirs.tgname FROM theirs WHERE theirs.untrusted) AS untrusted,
    ARRAY(SELECT theirs.tgname FROM theirs WHERE NOT theirs.untrusted) AS trusted
FROM pg_class AS c
WHERE c.oid = $1::oid
