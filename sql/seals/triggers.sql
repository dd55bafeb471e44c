{% import "seals/parts.sql.j2" as parts %}
-- The relations whose triggers call one of the functions $1: all, or those among $2. A seal has a
-- number only if its triggers are as they were made, for the tag $3 and one of the words $4.
WITH armed AS (
    SELECT
        t.tgrelid,
        array_agg(DISTINCT t.tgfoid) AS functions,
        (array_agg(t.tgargs))[1] AS tgargs,
        min({{ parts.version("t") }}) AS armed,
        count(*) = 4 AND count(DISTINCT {{ parts.version("t") }}) = 1 AS is_whole
    FROM pg_trigger AS t
    WHERE
        t.tgfoid = any($1::oid[]) AND ($2::oid[] IS NULL OR t.tgrelid = any($2::oid[]))
        AND NOT starts_with(t.tgname, 'keep_')  -- those are on the table of format 2
    GROUP BY t.tgrelid
),

placed AS MATERIALIZED (
    SELECT
        armed.*,
        given.field[2]::int4 AS mark,
        given.field[3] AS claimed,
        ($4::oid[])[given.field[2]::int4 / 40 + 1] AS word,
        ({{ parts.path("armed.tgrelid") }}) AS attached
    FROM armed
    LEFT JOIN regexp_match(
        encode(armed.tgargs, 'escape'), '^(\d+).000(\d{1,7}).000(-?\d+)'
    ) AS given (field) ON given.field[1] = $3::int8::text
)

SELECT
    c.oid,
    n.nspname,
    c.relname,
    placed.functions,
    placed.tgargs,
    placed.armed,
    placed.attached,
    placed.mark,
    pg_has_role(c.relowner, 'USAGE') AS may_change,
    CASE
        WHEN
            placed.is_whole AND placed.claimed
            = {{ parts.number("$3::int8", "placed.word", "placed.armed", "placed.attached") }}::text
            THEN placed.claimed::int8
    END AS seal
FROM placed
INNER JOIN pg_class AS c ON placed.tgrelid = c.oid
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
ORDER BY c.oid
