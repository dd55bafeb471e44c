-- The table $1 and all below it. Unlike pg_partition_tree, this locks none of them.
SELECT
    $1::oid AS oid,
    0::oid AS parent,
    FALSE AS detaching
UNION ALL
SELECT
    i.inhrelid,
    i.inhparent,
    members.detaching OR i.inhdetachpending
FROM members
INNER JOIN pg_inherits AS i ON members.oid = i.inhparent
