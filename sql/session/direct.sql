-- Behind a pooler, the process id $1 that the client was given is not the server's.
SELECT pg_backend_pid() = $1::bigint AS direct
