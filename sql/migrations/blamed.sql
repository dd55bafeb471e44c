-- Those of the objects $2, in the catalog $1, that the detail $3 of an error names. The server
-- describes them here as it did there, whatever its language, if the search_path is the same.
SELECT candidate.oid
FROM pg_catalog.unnest($2::pg_catalog.oid[]) AS candidate (oid)
WHERE pg_catalog.strpos(
    $3::pg_catalog.text,
    pg_catalog.pg_describe_object($1::pg_catalog.regclass, candidate.oid, 0)
) > 0
