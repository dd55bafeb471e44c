-- The indexes of the relations $1. Expressions are printed only if $2, as that takes a brief lock.
SELECT
    i.indrelid AS leaf,
    c.oid,
    n.nspname,
    c.relname,
    am.amname,
    i.indisvalid AS valid,
    i.indisunique AS is_unique,
    c.relispartition AS attached,
    CASE
        WHEN i.indpred IS NULL THEN NULL
        WHEN $2::bool THEN coalesce(pg_get_expr(i.indpred, i.indrelid), '')
        ELSE ''
    END AS predicate,
    (
        SELECT
            json_agg(json_build_array(
                a.attname,
                CASE
                    WHEN part.attnum = 0 AND $2::bool
                        THEN pg_get_indexdef(c.oid, part.place::int, FALSE)
                END,
                part.class,
                part.coll,
                part.flags,
                opc.opcdefault AND part.coll = a.attcollation
            ) ORDER BY part.place)
        FROM
            unnest(i.indkey::int2[], i.indclass::oid[], i.indcollation::oid[], i.indoption::int2[])
            WITH ORDINALITY AS part (attnum, class, coll, flags, place)
        LEFT JOIN pg_attribute AS a ON i.indrelid = a.attrelid AND part.attnum = a.attnum
        LEFT JOIN pg_opclass AS opc ON part.class = opc.oid
    ) AS parts
FROM pg_index AS i
INNER JOIN pg_class AS c ON i.indexrelid = c.oid
INNER JOIN pg_namespace AS n ON c.relnamespace = n.oid
INNER JOIN pg_am AS am ON c.relam = am.oid
WHERE i.indrelid = any($1::oid[])
ORDER BY c.oid
