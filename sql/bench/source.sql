SELECT p.prosrc FROM pg_proc AS p
WHERE p.oid = $1::oid
