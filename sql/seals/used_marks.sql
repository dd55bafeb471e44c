-- The arguments of the triggers that read the sequence $1.
SELECT DISTINCT t.tgargs
FROM pg_depend AS d
INNER JOIN pg_trigger AS t ON d.objid = t.oid AND d.classid = t.tableoid
WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = $1::oid
