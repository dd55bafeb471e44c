-- Of the leaves $2 of the table $1: the fullest that could stand in for the table in a statement,
-- and their indexes whose first key is descending.
SELECT
    (
        SELECT c.relname
        FROM pg_class AS c
        INNER JOIN pg_class AS top ON top.oid = $1::oid AND c.relnamespace = top.relnamespace
        WHERE c.oid = ANY($2::oid[]) AND c.relkind = 'r' AND has_table_privilege(c.oid, 'SELECT')
        ORDER BY c.relpages DESC, c.oid ASC
        LIMIT 1
    ) AS stand_in,
    ARRAY(
        SELECT i.indexrelid FROM pg_index AS i
        WHERE i.indrelid = ANY($2::oid[]) AND i.indoption[0] & 1 = 1
    ) AS descending
