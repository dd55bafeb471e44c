DROP VIEW IF EXISTS leafprobe.status;
DROP FUNCTION IF EXISTS leafprobe.facts(oid, oid, name, name, name[]);
DROP FUNCTION IF EXISTS leafprobe.relation(text);
DROP FUNCTION IF EXISTS leafprobe.stamp(text);
DROP FUNCTION IF EXISTS leafprobe.named_columns(jsonb);
DROP FUNCTION IF EXISTS leafprobe.uuid7_born_at(uuid);
DROP FUNCTION IF EXISTS leafprobe.version();
