SELECT count(*) AS triggers FROM pg_trigger AS t
WHERE t.tgconstraint > 0
