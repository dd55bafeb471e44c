-- The columns in a partition key, or in its expressions, depend internally on their own table.
SELECT
    a.attname,
    a.attnum,
    a.atttypid
FROM pg_depend AS d
INNER JOIN pg_attribute AS a ON d.objid = a.attrelid AND d.objsubid = a.attnum
WHERE
    d.classid = 'pg_class'::regclass
    AND d.objid = k.partrelid
    AND d.refobjid = k.partrelid
    AND d.deptype = 'i'
