-- Those of the relations $1 with an index that can start at the id column $2, given the scope $3.
SELECT
    i.indrelid AS oid,
    bool_or(am.amname = 'btree' AND place.n = 0) AS in_id_order
FROM pg_index AS i
INNER JOIN pg_class AS c ON i.indexrelid = c.oid
INNER JOIN pg_am AS am ON c.relam = am.oid
INNER JOIN pg_attribute AS id ON i.indrelid = id.attrelid AND id.attname = $2::name
CROSS JOIN LATERAL (SELECT array_position(i.indkey::int2[], id.attnum) AS n) AS place
WHERE
    i.indrelid = any($1::oid[])
    AND i.indisvalid
    AND i.indpred IS NULL
    AND am.amname IN ('btree', 'hash')
    AND place.n < i.indnkeyatts
    AND i.indcollation[place.n] = id.attcollation
    AND (i.indkey::int2[])[:place.n - 1] <@ ARRAY(
        SELECT a.attnum FROM pg_attribute AS a
        WHERE a.attrelid = i.indrelid AND a.attname = any($3::name[])
    )
GROUP BY i.indrelid
