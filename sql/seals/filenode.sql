SELECT pg_relation_filenode($1::text::regclass) AS filenode
