-- The operator class's <, <=, =, >= and >, in that order.
SELECT array_agg(ARRAY[op_schema.nspname, op.oprname] ORDER BY amop.amopstrategy)
FROM pg_amop AS amop
INNER JOIN pg_operator AS op ON amop.amopopr = op.oid
INNER JOIN pg_namespace AS op_schema ON op.oprnamespace = op_schema.oid
WHERE
    amop.amopfamily = {{ class }}.opcfamily
    AND amop.amoplefttype = {{ class }}.opcintype
    AND amop.amoprighttype = {{ class }}.opcintype
