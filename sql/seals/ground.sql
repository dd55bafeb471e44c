{% import "seals/parts.sql.j2" as parts %}
-- What every seal of the table $1 rests on: its id column $2, the store's trigger functions $3, and
-- its table $4 with its guards. A row type changes with its table's name and owner.
SELECT array_agg(ARRAY[ground.oid::int8, ground.made] ORDER BY ground.oid, ground.made) AS ground
FROM (
    -- The triggers know the column by its number, and keep it from being retyped.
    SELECT
        a.attrelid AS oid,
        a.attnum AS made
    FROM pg_attribute AS a
    WHERE a.attrelid = $1::oid AND a.attname = $2::name
    UNION ALL
    -- A GRANT gives a function's row a new version too, but only a new body renews its
    -- dependencies. If it may have had another owner since, its row's version has to do.
    SELECT DISTINCT
        p.oid,
        CASE
            WHEN age(d.xmin) >= 0 AND coalesce(age(owned.xmin) >= age(d.xmin), TRUE)
                THEN {{ parts.version("d") }}
            ELSE {{ parts.version("p") }}
        END AS made
    FROM pg_proc AS p
    LEFT JOIN pg_depend AS d
        ON p.tableoid = d.classid AND p.oid = d.objid AND d.refclassid = 'pg_language'::regclass
    LEFT JOIN pg_shdepend AS owned
        ON
            p.tableoid = owned.classid AND p.oid = owned.objid AND owned.deptype = 'o'
            AND owned.dbid = (
                SELECT here.oid FROM pg_database AS here
                WHERE here.datname = current_database()
            )
    WHERE p.oid = any($3::oid[])
    UNION ALL
    SELECT
        t.oid,
        {{ parts.version("t") }} AS made
    FROM pg_class AS c
    INNER JOIN pg_type AS t ON c.reltype = t.oid
    WHERE c.oid = $4::oid
    UNION ALL
    SELECT
        g.oid,
        {{ parts.version("g") }} AS made
    FROM pg_trigger AS g
    WHERE g.tgrelid = $4::oid
) AS ground
