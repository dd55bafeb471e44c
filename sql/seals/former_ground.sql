{% import "seals/parts.sql.j2" as parts %}
-- What a seal of format 1 rests on: the catalog rows of the id column $2 of the table $1, of the
-- store's functions $3 and of its table $4. A row type changes with its table's name and owner.
SELECT array_agg(ARRAY[ground.oid::int8, ground.made] ORDER BY ground.oid) AS ground
FROM (
    SELECT
        a.attrelid AS oid,
        {{ parts.version("a") }} AS made
    FROM pg_attribute AS a
    WHERE a.attrelid = $1::oid AND a.attname = $2::name
    UNION ALL
    SELECT
        p.oid,
        {{ parts.version("p") }} AS made
    FROM pg_proc AS p
    WHERE p.oid = any($3::oid[])
    UNION ALL
    SELECT
        t.oid,
        {{ parts.version("t") }} AS made
    FROM pg_class AS c
    INNER JOIN pg_type AS t ON c.reltype = t.oid
    WHERE c.oid = $4::oid
) AS ground
