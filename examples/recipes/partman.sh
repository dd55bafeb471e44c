#!/bin/sh
set -eu
psql --no-psqlrc --dbname "$DATABASE_URL" --command 'CALL partman.run_maintenance_proc()'
leafprobe publish
