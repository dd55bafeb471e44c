-- What was noted on the table of strays $1 when its store of format 1 was taken over.
SELECT obj_description(t.oid, 'pg_trigger') AS remark FROM pg_trigger AS t
WHERE t.tgrelid = $1::oid AND t.tgname = 'keep_strays'
