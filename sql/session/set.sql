-- Sets each of the settings $1 to its value in $2, for this transaction only.
SELECT pg_catalog.set_config(wanted.setting, wanted.val, TRUE)
FROM (
    SELECT
        pg_catalog.unnest($1::pg_catalog.text[]) AS setting,
        pg_catalog.unnest($2::pg_catalog.text[]) AS val
) AS wanted
