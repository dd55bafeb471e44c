-- leafprobe: portable readers for "app"."t"
DO $install$
DECLARE
  v_search_path pg_catalog.text := pg_catalog.current_setting('search_path');
  v_stamp pg_catalog.jsonb := '{"format": 1, "config": {"name": "app.t", "id": "id", "prefix": "t", "skew": "5s", "scope": [], "lookup": [], "provenance": [], "live": {"name": "app.live", "id": "id"}, "list": {"order_by": "at"}, "seal": false, "seal_after": "1h", "unique": true, "write": true}, "facts": {"leaves": 0, "detaching": [], "tree": "", "columns": {"at": "timestamp with time zone", "id": "uuid"}, "live_columns": {"id": "uuid"}, "enum_labels": [], "row_security": false, "rival_index": false}, "functions": ["t_list_snapshot", "t_recheck_catalog", "t_lookup_recheck", "t_lookup", "t_provenance_recheck", "t_provenance", "t_detail_recheck", "t_detail", "t_detail_many_recheck", "t_detail_many", "t_record_recheck", "t_record", "t_list_recheck", "t_list", "t_write_locate_recheck", "t_write_locate", "t_recheck_committed", "t_recheck_outdated", "t_batch_probes", "t_write_pins", "t_write_own", "t_lock", "t_update", "t_delete", "t_delete_many", "t_claim"], "seals": "", "revision": 7, "portable": true}';
  v_dropped pg_catalog.pg_proc[];
  v_found record;
  v_grant record;
  v_theirs pg_catalog.jsonb;
  v_detail pg_catalog.text;
  v_lock_timeout pg_catalog.text := pg_catalog.current_setting('lock_timeout');
BEGIN
PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', TRUE);
PERFORM set_config('lock_timeout', coalesce(nullif(v_lock_timeout, '0'), '2min'), TRUE);
PERFORM pg_advisory_xact_lock(1441292014224092889);
FOR v_found IN SELECT p AS definition, p.oid::regprocedure AS signature, obj_description(p.oid, 'pg_proc') AS remark, wanted.proname IS NOT NULL AS is_wanted,
    coalesce(p.proargnames, '{}') = wanted.argument_names AND ARRAY(SELECT unnest(coalesce(p.proallargtypes, p.proargtypes::oid[] || p.prorettype)))
        = wanted.argument_types::regtype[]::oid[] AS fits FROM pg_proc AS p LEFT JOIN (VALUES ('t_list_snapshot', '{"snapshot"}'::text[],
        '{"pg_catalog.text"}'::text[]), ('t_recheck_catalog', '{"p_table"}'::text[], '{"pg_catalog.regclass","pg_catalog.tid[]"}'::text[]), (
        't_lookup_recheck', '{"p_id","p_changed","location","id","at"}'::text[],
        '{"pg_catalog.uuid","pg_catalog.tid[]","pg_catalog.text","pg_catalog.uuid","pg_catalog.timestamptz"}'::text[]), ('t_lookup',
        '{"p_id","location","id","at"}'::text[], '{"pg_catalog.uuid","pg_catalog.text","pg_catalog.uuid","pg_catalog.timestamptz"}'::text[]), (
        't_provenance_recheck', '{"p_id","p_include_live","p_probes","p_changed","location","leaf","stage","probes","born_at"}'::text[],
        '{"pg_catalog.uuid","pg_catalog.bool","pg_catalog.int4","pg_catalog.tid[]","pg_catalog.text","pg_catalog.regclass","pg_catalog.text","pg_catalog.int4","pg_catalog.timestamptz"}'::text[]
      ), ('t_provenance', '{"p_id","p_include_live","location","leaf","stage","probes","born_at"}'::text[],
        '{"pg_catalog.uuid","pg_catalog.bool","pg_catalog.text","pg_catalog.regclass","pg_catalog.text","pg_catalog.int4","pg_catalog.timestamptz"}'::text[]), (
        't_detail_recheck', '{"p_id","p_changed"}'::text[], '{"pg_catalog.uuid","pg_catalog.tid[]","app.t"}'::text[]), ('t_detail', '{"p_id"}'::text[],
        '{"pg_catalog.uuid","app.t"}'::text[]), ('t_detail_many_recheck', '{"p_ids","p_changed"}'::text[],
        '{"pg_catalog.uuid[]","pg_catalog.tid[]","app.t"}'::text[]), ('t_detail_many', '{"p_ids"}'::text[], '{"pg_catalog.uuid[]","app.t"}'::text[]), (
        't_record_recheck', '{"p_id","p_changed","location","live","history"}'::text[],
        '{"pg_catalog.uuid","pg_catalog.tid[]","pg_catalog.text","app.live","app.t"}'::text[]), ('t_record', '{"p_id","location","live","history"}'::text[],
        '{"pg_catalog.uuid","pg_catalog.text","app.live","app.t"}'::text[]), ('t_list_recheck',
        '{"p_max_rows","p_after_value","p_after_id","p_changed"}'::text[],
        '{"pg_catalog.int4","pg_catalog.timestamptz","pg_catalog.uuid","pg_catalog.tid[]","app.t"}'::text[]), ('t_list',
        '{"p_max_rows","p_after_value","p_after_id"}'::text[], '{"pg_catalog.int4","pg_catalog.timestamptz","pg_catalog.uuid","app.t"}'::text[]), (
        't_write_locate_recheck', '{"p_id","p_changed","leaf","place","writer","probe","at"}'::text[],
        '{"pg_catalog.uuid","pg_catalog.tid[]","pg_catalog.regclass","pg_catalog.tid","pg_catalog.xid","pg_catalog.int2","pg_catalog.timestamptz"}'::text[]), (
        't_write_locate', '{"p_id","leaf","place","writer","probe","at"}'::text[],
        '{"pg_catalog.uuid","pg_catalog.regclass","pg_catalog.tid","pg_catalog.xid","pg_catalog.int2","pg_catalog.timestamptz"}'::text[]), (
        't_recheck_committed', '{"p_changed"}'::text[], '{"pg_catalog.tid[]","pg_catalog.bool"}'::text[]), ('t_recheck_outdated', '{}'::text[],
        '{"pg_catalog.bool"}'::text[]), ('t_batch_probes', '{"p_ids","probe","ids"}'::text[],
        '{"pg_catalog.uuid[]","pg_catalog.int2","pg_catalog.int4"}'::text[]), ('t_write_pins', '{"p_numbering","p_probes"}'::text[],
        '{"pg_catalog.int8","pg_catalog.int2[]","pg_catalog.text"}'::text[]), ('t_write_own', '{"p_xmin"}'::text[],
        '{"pg_catalog.xid","pg_catalog.bool"}'::text[]), ('t_lock', '{"p_id","p_mode","p_wait"}'::text[],
        '{"pg_catalog.uuid","pg_catalog.text","pg_catalog.text","app.t"}'::text[]), ('t_update', '{"p_id","p_changes"}'::text[],
        '{"pg_catalog.uuid","pg_catalog.jsonb","app.t"}'::text[]), ('t_delete', '{"p_id"}'::text[], '{"pg_catalog.uuid","app.t"}'::text[]), ('t_delete_many',
        '{"p_ids"}'::text[], '{"pg_catalog.uuid[]","app.t"}'::text[]), ('t_claim', '{"p_id"}'::text[], '{"pg_catalog.uuid","pg_catalog.bool"}'::text[])
  ) AS wanted (proname, argument_names, argument_types) ON p.proname = wanted.proname WHERE p.pronamespace = quote_ident('app')::regnamespace
    AND p.proname = ANY('{"t_seal_open","t_seal_probes","t_seal_tree","t_seal_changes","t_seal_planned","t_seal_doubts","t_list_snapshot","t_recheck_catalog","t_lookup_recheck","t_lookup","t_provenance_recheck","t_provenance","t_detail_recheck","t_detail","t_detail_many_recheck","t_detail_many","t_record_recheck","t_record","t_list_recheck","t_list","t_recheck_committed","t_recheck_outdated","t_rows_probes","t_write_pins","t_rows_recheck","t_rows","t_rows_many_recheck","t_rows_many","t_write_locate_recheck","t_write_locate","t_batch_probes","t_write_own","t_lock","t_update","t_delete","t_delete_many","t_claim"}')
LOOP
  BEGIN
    v_theirs := substring(v_found.remark, '^leafprobe ([{].*[}])$');
  EXCEPTION WHEN invalid_text_representation THEN
    v_theirs := NULL;
  END;
  IF v_theirs IS NULL AND NOT starts_with(ltrim((v_found.definition).prosrc, E'\r\n'), '-- Published by leafprobe.') THEN
    CONTINUE WHEN NOT v_found.is_wanted;
    RAISE duplicate_function USING MESSAGE = format('the function %s was not made by leafprobe', v_found.signature),
      HINT = 'rename it, or give the readers another prefix';
  ELSIF v_theirs -> 'format' > v_stamp -> 'format' OR v_theirs -> 'revision' > v_stamp -> 'revision' THEN
    RAISE duplicate_function USING MESSAGE = format('the function %s was made by a newer leafprobe', v_found.signature), HINT = 'upgrade leafprobe';
  ELSIF to_regclass(v_theirs -> 'config' ->> 'name') <> 'app.t'::regclass THEN
    RAISE duplicate_function USING MESSAGE = format('the function %s reads %s', v_found.signature, v_theirs -> 'config' ->> 'name'),
      HINT = 'give the readers of this table another prefix';
  END IF;
  CONTINUE WHEN v_found.fits;
  v_dropped := v_dropped || v_found.definition;
  BEGIN
    EXECUTE format('DROP FUNCTION %s', v_found.signature);
  EXCEPTION WHEN dependent_objects_still_exist THEN
    GET STACKED DIAGNOSTICS v_detail = PG_EXCEPTION_DETAIL;
    RAISE dependent_objects_still_exist USING MESSAGE = format('%s has to be dropped, as its arguments or columns change, but %s', v_found.signature, v_detail),
      HINT = 'drop what depends on it, publish, and create that again; or publish under a new prefix';
  END;
END LOOP;
CREATE OR REPLACE FUNCTION "app"."t_list_snapshot"() RETURNS TABLE ("snapshot" pg_catalog.text) LANGUAGE plpgsql VOLATILE SECURITY INVOKER STRICT ROWS 1
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
BEGIN
  RETURN QUERY SELECT pg_catalog.pg_current_snapshot()::pg_catalog.text;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_recheck_catalog"("p_table" pg_catalog.regclass) RETURNS pg_catalog.tid[] LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
BEGIN
  RETURN (WITH RECURSIVE tree AS (SELECT top.oid, c.ctid AS place, c.xmax AS ended, c.relkind FROM (VALUES ($1::pg_catalog.oid)) AS top (oid)
      LEFT JOIN pg_catalog.pg_class AS c ON c.oid OPERATOR(pg_catalog.=) top.oid UNION ALL SELECT child.oid, child.ctid, child.xmax, child.relkind FROM tree
      CROSS JOIN LATERAL (SELECT c.oid, c.ctid, c.xmax, c.relkind FROM pg_catalog.pg_class AS c WHERE c.oid OPERATOR(pg_catalog.=) ANY(ARRAY(
          SELECT i.inhrelid FROM pg_catalog.pg_inherits AS i WHERE i.inhparent OPERATOR(pg_catalog.=) tree.oid)) OFFSET 0) AS child
      WHERE tree.relkind OPERATOR(pg_catalog.=) 'p') SELECT pg_catalog.array_agg(COALESCE(tree.place, '(0,0)')) FROM tree
    WHERE (tree.ended OPERATOR(pg_catalog.=) '0'::pg_catalog.xid) IS NOT TRUE);
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_lookup_recheck"("p_id" pg_catalog.uuid, "p_changed" pg_catalog.tid[]) RETURNS TABLE ("location" pg_catalog.text,
  "id" pg_catalog.uuid, "at" pg_catalog.timestamptz) LANGUAGE plpgsql VOLATILE SECURITY INVOKER STRICT ROWS 1 AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
BEGIN
  IF pg_catalog.cardinality($2) OPERATOR(pg_catalog.=) (SELECT pg_catalog.count(*) FROM pg_catalog.pg_class AS c WHERE c.ctid OPERATOR(pg_catalog.=) ANY($2)
  ) THEN RETURN; END IF;
  RETURN QUERY SELECT 'LIVE'::pg_catalog.text, l."id", NULL::pg_catalog.timestamptz FROM "app"."live" AS l WHERE l."id" OPERATOR(pg_catalog.=) $1 UNION ALL
  SELECT 'HISTORY'::pg_catalog.text, h."id", h."at" FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) $1 LIMIT 1;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_lookup"("p_id" pg_catalog.uuid) RETURNS TABLE ("location" pg_catalog.text, "id" pg_catalog.uuid, "at" pg_catalog.timestamptz
) LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT ROWS 1 SET jit = 'off' AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_changed pg_catalog.tid[];
BEGIN
  RETURN QUERY SELECT 'LIVE'::pg_catalog.text, l."id", NULL::pg_catalog.timestamptz FROM "app"."live" AS l WHERE l."id" OPERATOR(pg_catalog.=) $1 LIMIT 1;
  IF FOUND THEN RETURN; END IF;
  RETURN QUERY SELECT 'HISTORY'::pg_catalog.text, h."id", h."at" FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) $1 LIMIT 1;
  IF FOUND THEN RETURN; END IF;
  IF pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL OR pg_catalog.pg_is_in_recovery() OR pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) (
    SELECT fresh.snapshot FROM "app"."t_list_snapshot"() AS fresh) THEN
    v_changed := pg_catalog.array_cat("app"."t_recheck_catalog"('app.t'::pg_catalog.regclass), "app"."t_recheck_catalog"('app.live'::pg_catalog.regclass));
    IF v_changed IS NOT NULL THEN
      RETURN QUERY SELECT * FROM "app"."t_lookup_recheck"($1, reader.v_changed) WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
      IF FOUND THEN RETURN; END IF;
    END IF;
  END IF;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_provenance_recheck"("p_id" pg_catalog.uuid, "p_include_live" pg_catalog.bool, "p_probes" pg_catalog.int4,
  "p_changed" pg_catalog.tid[]) RETURNS TABLE ("location" pg_catalog.text, "leaf" pg_catalog.regclass, "stage" pg_catalog.text, "probes" pg_catalog.int4,
  "born_at" pg_catalog.timestamptz) LANGUAGE plpgsql VOLATILE SECURITY INVOKER ROWS 1 AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_born_at pg_catalog.timestamptz := CASE WHEN (pg_catalog.get_byte(pg_catalog.uuid_send($1), 6) OPERATOR(pg_catalog.>>) 4) OPERATOR(pg_catalog.=) 7
      AND $1 OPERATOR(pg_catalog.<) 'e677ccf9-8000-0000-0000-000000000000' THEN pg_catalog.to_timestamp(
      pg_catalog.concat('x', pg_catalog.left(pg_catalog.encode(pg_catalog.uuid_send($1), 'hex'), 12))
        ::pg_catalog.bit(48)::pg_catalog.int8 OPERATOR(pg_catalog./) 1000.0)::pg_catalog.timestamptz(3) END;
BEGIN
  IF pg_catalog.cardinality($4) OPERATOR(pg_catalog.=) (SELECT pg_catalog.count(*) FROM pg_catalog.pg_class AS c WHERE c.ctid OPERATOR(pg_catalog.=) ANY($4)
  ) THEN RETURN; END IF;
  RETURN QUERY SELECT 'LIVE'::pg_catalog.text, l.tableoid::pg_catalog.regclass, 'live'::pg_catalog.text, $3, reader.v_born_at FROM "app"."live" AS l
  WHERE l."id" OPERATOR(pg_catalog.=) $1 AND $2 IS NOT FALSE UNION ALL
  SELECT 'HISTORY'::pg_catalog.text, h.tableoid::pg_catalog.regclass, 'sweep'::pg_catalog.text, $3, reader.v_born_at FROM "app"."t" AS h
  WHERE h."id" OPERATOR(pg_catalog.=) $1 LIMIT 1;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_provenance"("p_id" pg_catalog.uuid, "p_include_live" pg_catalog.bool DEFAULT true) RETURNS TABLE (
  "location" pg_catalog.text, "leaf" pg_catalog.regclass, "stage" pg_catalog.text, "probes" pg_catalog.int4, "born_at" pg_catalog.timestamptz)
LANGUAGE plpgsql STABLE SECURITY INVOKER ROWS 1 SET jit = 'off' AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_changed pg_catalog.tid[];
  v_probes pg_catalog.int4 := 0;
  v_born_at pg_catalog.timestamptz := CASE WHEN (pg_catalog.get_byte(pg_catalog.uuid_send($1), 6) OPERATOR(pg_catalog.>>) 4) OPERATOR(pg_catalog.=) 7
      AND $1 OPERATOR(pg_catalog.<) 'e677ccf9-8000-0000-0000-000000000000' THEN pg_catalog.to_timestamp(
      pg_catalog.concat('x', pg_catalog.left(pg_catalog.encode(pg_catalog.uuid_send($1), 'hex'), 12))
        ::pg_catalog.bit(48)::pg_catalog.int8 OPERATOR(pg_catalog./) 1000.0)::pg_catalog.timestamptz(3) END;
BEGIN
  IF pg_catalog.num_nulls($1) OPERATOR(pg_catalog.>) 0 THEN RETURN; END IF;
  IF $2 IS NOT FALSE THEN
    v_probes := v_probes OPERATOR(pg_catalog.+) 1;
    RETURN QUERY SELECT 'LIVE'::pg_catalog.text, l.tableoid::pg_catalog.regclass, 'live'::pg_catalog.text, reader.v_probes, reader.v_born_at
    FROM "app"."live" AS l WHERE l."id" OPERATOR(pg_catalog.=) $1 LIMIT 1;
    IF FOUND THEN RETURN; END IF;
  END IF;
  v_probes := v_probes OPERATOR(pg_catalog.+) 1;
  RETURN QUERY SELECT 'HISTORY'::pg_catalog.text, h.tableoid::pg_catalog.regclass, 'sweep'::pg_catalog.text, reader.v_probes, reader.v_born_at
  FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) $1 LIMIT 1;
  IF FOUND THEN RETURN; END IF;
  IF pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL OR pg_catalog.pg_is_in_recovery() OR pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) (
    SELECT fresh.snapshot FROM "app"."t_list_snapshot"() AS fresh) THEN
    v_changed := pg_catalog.array_cat("app"."t_recheck_catalog"('app.t'::pg_catalog.regclass), "app"."t_recheck_catalog"('app.live'::pg_catalog.regclass));
    IF v_changed IS NOT NULL THEN
      RETURN QUERY SELECT * FROM "app"."t_provenance_recheck"($1, $2, reader.v_probes, reader.v_changed) WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
      IF FOUND THEN RETURN; END IF;
    END IF;
  END IF;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_detail_recheck"("p_id" pg_catalog.uuid, "p_changed" pg_catalog.tid[]) RETURNS SETOF "app"."t"
LANGUAGE plpgsql VOLATILE SECURITY INVOKER STRICT ROWS 1 AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
BEGIN
  IF pg_catalog.cardinality($2) OPERATOR(pg_catalog.=) (SELECT pg_catalog.count(*) FROM pg_catalog.pg_class AS c WHERE c.ctid OPERATOR(pg_catalog.=) ANY($2)
  ) THEN RETURN; END IF;
  RETURN QUERY SELECT h.* FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) $1 LIMIT 1;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_detail"("p_id" pg_catalog.uuid) RETURNS SETOF "app"."t" LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT ROWS 1
SET jit = 'off' AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_changed pg_catalog.tid[];
BEGIN
  RETURN QUERY SELECT h.* FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) $1 LIMIT 1;
  IF FOUND THEN RETURN; END IF;
  IF pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL OR pg_catalog.pg_is_in_recovery() OR pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) (
    SELECT fresh.snapshot FROM "app"."t_list_snapshot"() AS fresh) THEN
    v_changed := "app"."t_recheck_catalog"('app.t'::pg_catalog.regclass);
    IF v_changed IS NOT NULL THEN
      RETURN QUERY SELECT * FROM "app"."t_detail_recheck"($1, reader.v_changed) WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
      IF FOUND THEN RETURN; END IF;
    END IF;
  END IF;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_detail_many_recheck"("p_ids" pg_catalog.uuid[], "p_changed" pg_catalog.tid[]) RETURNS SETOF "app"."t"
LANGUAGE plpgsql VOLATILE SECURITY INVOKER STRICT ROWS 100 AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
BEGIN
  IF pg_catalog.cardinality($2) OPERATOR(pg_catalog.=) (SELECT pg_catalog.count(*) FROM pg_catalog.pg_class AS c WHERE c.ctid OPERATOR(pg_catalog.=) ANY($2)
  ) THEN RETURN; END IF;
  RETURN QUERY SELECT DISTINCT ON (h."id") h.* FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) ANY($1);
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_detail_many"("p_ids" pg_catalog.uuid[]) RETURNS SETOF "app"."t" LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT ROWS 100
SET jit = 'off' AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_left p_ids%TYPE := $1;
  v_found p_ids%TYPE;
  v_row record;
  v_changed pg_catalog.tid[];
BEGIN
  IF pg_catalog.cardinality($1) OPERATOR(pg_catalog.>) 100000 THEN
    RAISE program_limit_exceeded USING MESSAGE = pg_catalog.format('a batch holds at most 100000 ids, not %s', pg_catalog.cardinality($1)),
      HINT = 'Split the ids over several calls.';
  END IF;
  IF pg_catalog.cardinality(v_left) OPERATOR(pg_catalog.=) 0 THEN RETURN; END IF;
  v_found := '{}';
  FOR v_row IN SELECT DISTINCT ON (h."id") h."id" AS id, COALESCE(h.*) AS whole FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) ANY(reader.v_left) LOOP
    RETURN NEXT v_row.whole;
    v_found := pg_catalog.array_append(v_found, v_row.id);
  END LOOP;
  v_left := ARRAY(SELECT pg_catalog.unnest(v_left) EXCEPT SELECT pg_catalog.unnest(v_found));
  IF pg_catalog.cardinality(v_left) OPERATOR(pg_catalog.=) 0 THEN RETURN; END IF;
  IF pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL OR pg_catalog.pg_is_in_recovery() OR pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) (
    SELECT fresh.snapshot FROM "app"."t_list_snapshot"() AS fresh) THEN
    v_changed := "app"."t_recheck_catalog"('app.t'::pg_catalog.regclass);
    IF v_changed IS NOT NULL THEN
      RETURN QUERY SELECT * FROM "app"."t_detail_many_recheck"(reader.v_left, reader.v_changed) WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
      IF FOUND THEN RETURN; END IF;
    END IF;
  END IF;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_record_recheck"("p_id" pg_catalog.uuid, "p_changed" pg_catalog.tid[]) RETURNS TABLE ("location" pg_catalog.text,
  "live" "app"."live", "history" "app"."t") LANGUAGE plpgsql VOLATILE SECURITY INVOKER STRICT ROWS 1 AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
BEGIN
  IF pg_catalog.cardinality($2) OPERATOR(pg_catalog.=) (SELECT pg_catalog.count(*) FROM pg_catalog.pg_class AS c WHERE c.ctid OPERATOR(pg_catalog.=) ANY($2)
  ) THEN RETURN; END IF;
  RETURN QUERY SELECT 'LIVE'::pg_catalog.text, COALESCE(l.*), $5 FROM "app"."live" AS l WHERE l."id" OPERATOR(pg_catalog.=) $1 UNION ALL
  SELECT 'HISTORY'::pg_catalog.text, $4, COALESCE(h.*) FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) $1 LIMIT 1;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_record"("p_id" pg_catalog.uuid) RETURNS TABLE ("location" pg_catalog.text, "live" "app"."live", "history" "app"."t")
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT ROWS 1 SET jit = 'off' AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_changed pg_catalog.tid[];
BEGIN
  RETURN QUERY SELECT 'LIVE'::pg_catalog.text, COALESCE(l.*), $4 FROM "app"."live" AS l WHERE l."id" OPERATOR(pg_catalog.=) $1 LIMIT 1;
  IF FOUND THEN RETURN; END IF;
  RETURN QUERY SELECT 'HISTORY'::pg_catalog.text, $3, COALESCE(h.*) FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) $1 LIMIT 1;
  IF FOUND THEN RETURN; END IF;
  IF pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL OR pg_catalog.pg_is_in_recovery() OR pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) (
    SELECT fresh.snapshot FROM "app"."t_list_snapshot"() AS fresh) THEN
    v_changed := pg_catalog.array_cat("app"."t_recheck_catalog"('app.t'::pg_catalog.regclass), "app"."t_recheck_catalog"('app.live'::pg_catalog.regclass));
    IF v_changed IS NOT NULL THEN
      RETURN QUERY SELECT * FROM "app"."t_record_recheck"($1, reader.v_changed) WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
      IF FOUND THEN RETURN; END IF;
    END IF;
  END IF;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_list_recheck"("p_max_rows" pg_catalog.int4, "p_after_value" pg_catalog.timestamptz, "p_after_id" pg_catalog.uuid,
  "p_changed" pg_catalog.tid[]) RETURNS SETOF "app"."t" LANGUAGE plpgsql VOLATILE SECURITY INVOKER ROWS 100 AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
BEGIN
  IF pg_catalog.cardinality($4) OPERATOR(pg_catalog.=) (SELECT pg_catalog.count(*) FROM pg_catalog.pg_class AS c WHERE c.ctid OPERATOR(pg_catalog.=) ANY($4)
  ) THEN RETURN; END IF;
  IF pg_catalog.num_nulls($3) OPERATOR(pg_catalog.=) 1 THEN
    RETURN QUERY SELECT h.* FROM "app"."t" AS h WHERE TRUE ORDER BY h."at" DESC, h."id" DESC LIMIT $1;
  ELSIF pg_catalog.num_nulls($2) OPERATOR(pg_catalog.=) 1 THEN
    RETURN QUERY SELECT h.* FROM "app"."t" AS h WHERE (NOT h."at" IS NULL OR h."id" OPERATOR(pg_catalog.<) $3) ORDER BY h."at" DESC, h."id" DESC LIMIT $1;
  ELSE
    RETURN QUERY SELECT h.* FROM "app"."t" AS h
    WHERE h."at" OPERATOR(pg_catalog.<=) $2 AND (h."at" OPERATOR(pg_catalog.<) $2 OR h."id" OPERATOR(pg_catalog.<) $3) ORDER BY h."at" DESC, h."id" DESC
    LIMIT $1;
  END IF;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_list"("p_max_rows" pg_catalog.int4, "p_after_value" pg_catalog.timestamptz DEFAULT NULL,
  "p_after_id" pg_catalog.uuid DEFAULT NULL) RETURNS SETOF "app"."t" LANGUAGE plpgsql STABLE SECURITY INVOKER ROWS 100 SET jit = 'off' AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_rows "app"."t"[] := '{}';
  v_row record;
  v_changed pg_catalog.tid[];
BEGIN
  IF ($1 OPERATOR(pg_catalog.>=) 0 AND $1 OPERATOR(pg_catalog.<=) 10000) IS NOT TRUE THEN
    RAISE invalid_parameter_value USING MESSAGE = pg_catalog.format('a page holds 0 to 10000 rows, not %s', COALESCE($1::pg_catalog.text, 'NULL'));
  ELSIF $1 OPERATOR(pg_catalog.=) 0 THEN RETURN; END IF;
  IF pg_catalog.num_nulls($3) OPERATOR(pg_catalog.=) 1 THEN
    v_rows := ARRAY(SELECT COALESCE(h.*) FROM "app"."t" AS h WHERE TRUE ORDER BY h."at" DESC, h."id" DESC LIMIT $1);
  ELSIF pg_catalog.num_nulls($2) OPERATOR(pg_catalog.=) 1 THEN
    v_rows := ARRAY(SELECT COALESCE(h.*) FROM "app"."t" AS h WHERE (NOT h."at" IS NULL OR h."id" OPERATOR(pg_catalog.<) $3) ORDER BY h."at" DESC, h."id" DESC
      LIMIT $1);
  ELSE
    v_rows := ARRAY(SELECT COALESCE(h.*) FROM "app"."t" AS h
      WHERE h."at" OPERATOR(pg_catalog.<=) $2 AND (h."at" OPERATOR(pg_catalog.<) $2 OR h."id" OPERATOR(pg_catalog.<) $3) ORDER BY h."at" DESC, h."id" DESC
      LIMIT $1);
  END IF;
  IF pg_catalog.pg_is_in_recovery() OR pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) (
    SELECT fresh.snapshot FROM "app"."t_list_snapshot"() AS fresh) THEN
    v_changed := "app"."t_recheck_catalog"('app.t'::pg_catalog.regclass);
    IF v_changed IS NOT NULL THEN
      RETURN QUERY SELECT * FROM "app"."t_list_recheck"($1, $2, $3, reader.v_changed) WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
      IF FOUND THEN RETURN; END IF;
    END IF;
  END IF;
  FOREACH v_row IN ARRAY v_rows LOOP
    RETURN NEXT v_row;
  END LOOP;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_write_locate_recheck"("p_id" pg_catalog.uuid, "p_changed" pg_catalog.tid[]) RETURNS TABLE ("leaf" pg_catalog.regclass,
  "place" pg_catalog.tid, "writer" pg_catalog.xid, "probe" pg_catalog.int2, "at" pg_catalog.timestamptz)
LANGUAGE plpgsql VOLATILE SECURITY INVOKER STRICT ROWS 1 AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
BEGIN
  IF pg_catalog.cardinality($2) OPERATOR(pg_catalog.=) (SELECT pg_catalog.count(*) FROM pg_catalog.pg_class AS c WHERE c.ctid OPERATOR(pg_catalog.=) ANY($2)
  ) THEN RETURN; END IF;
  RETURN QUERY SELECT h.tableoid::pg_catalog.regclass, h.ctid, h.xmin, 0::pg_catalog.int2, h."at" FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) $1
  LIMIT 1;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_write_locate"("p_id" pg_catalog.uuid) RETURNS TABLE ("leaf" pg_catalog.regclass, "place" pg_catalog.tid,
  "writer" pg_catalog.xid, "probe" pg_catalog.int2, "at" pg_catalog.timestamptz) LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT ROWS 1 SET jit = 'off'
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_changed pg_catalog.tid[];
BEGIN
  RETURN QUERY SELECT h.tableoid::pg_catalog.regclass, h.ctid, h.xmin, 0::pg_catalog.int2, h."at" FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) $1
  LIMIT 1;
  IF FOUND THEN RETURN; END IF;
  IF pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL OR pg_catalog.pg_is_in_recovery() OR pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) (
    SELECT fresh.snapshot FROM "app"."t_list_snapshot"() AS fresh) THEN
    v_changed := "app"."t_recheck_catalog"('app.t'::pg_catalog.regclass);
    IF v_changed IS NOT NULL THEN
      RETURN QUERY SELECT * FROM "app"."t_write_locate_recheck"($1, reader.v_changed) WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
      IF FOUND THEN RETURN; END IF;
    END IF;
  END IF;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_recheck_committed"("p_changed" pg_catalog.tid[]) RETURNS pg_catalog.bool LANGUAGE plpgsql VOLATILE SECURITY INVOKER STRICT
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
BEGIN
  RETURN pg_catalog.cardinality($1) OPERATOR(pg_catalog.>) (
    SELECT pg_catalog.count(*) FROM pg_catalog.pg_class AS c WHERE c.ctid OPERATOR(pg_catalog.=) ANY($1));
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_recheck_outdated"() RETURNS pg_catalog.bool LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
BEGIN
  IF NOT (pg_catalog.pg_is_in_recovery() OR pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) (
    SELECT fresh.snapshot FROM "app"."t_list_snapshot"() AS fresh)) THEN
    RETURN FALSE;
  END IF;
  RETURN "app"."t_recheck_committed"("app"."t_recheck_catalog"('app.t'::pg_catalog.regclass)) IS TRUE;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_batch_probes"("p_ids" pg_catalog.uuid[]) RETURNS TABLE ("probe" pg_catalog.int2, "ids" pg_catalog.int4)
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT ROWS 10 SET jit = 'off' AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_left p_ids%TYPE := $1;
  v_found p_ids%TYPE;
  v_row record;
  v_changed pg_catalog.tid[];
BEGIN
  IF pg_catalog.cardinality($1) OPERATOR(pg_catalog.>) 100000 THEN
    RAISE program_limit_exceeded USING MESSAGE = pg_catalog.format('a batch holds at most 100000 ids, not %s', pg_catalog.cardinality($1)),
      HINT = 'Split the ids over several calls.';
  END IF;
  IF pg_catalog.cardinality(v_left) OPERATOR(pg_catalog.=) 0 THEN RETURN; END IF;
  v_found := '{}';
  FOR v_row IN SELECT h."id" AS id FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) ANY(reader.v_left) LOOP
    RETURN QUERY SELECT 0::pg_catalog.int2, 0;
    RETURN;
    v_found := pg_catalog.array_append(v_found, v_row.id);
  END LOOP;
  v_left := ARRAY(SELECT pg_catalog.unnest(v_left) EXCEPT SELECT pg_catalog.unnest(v_found));
  IF pg_catalog.cardinality(v_left) OPERATOR(pg_catalog.=) 0 THEN RETURN; END IF;
  RETURN QUERY SELECT 0::pg_catalog.int2, 0 WHERE "app"."t_recheck_outdated"();
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_write_pins"("p_numbering" pg_catalog.int8, "p_probes" pg_catalog.int2[]) RETURNS pg_catalog.text
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
BEGIN
  IF $1 OPERATOR(pg_catalog.<>) 1482480163031095352 OR 0 OPERATOR(pg_catalog.=) ANY($2) THEN
    RETURN NULL;
  END IF;
  RETURN (SELECT COALESCE(pg_catalog.string_agg(('{}'::pg_catalog.text[])[wanted.n], ' OR ' ORDER BY wanted.n), 'FALSE')
    FROM (SELECT DISTINCT pg_catalog.unnest($2) AS n) AS wanted);
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_write_own"("p_xmin" pg_catalog.xid) RETURNS pg_catalog.bool LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
DECLARE
  v_next pg_catalog.xid8 := pg_catalog.pg_snapshot_xmax(pg_catalog.pg_current_snapshot());
  v_before pg_catalog.int8 := pg_catalog.age($1)::pg_catalog.int8 OPERATOR(pg_catalog.-) pg_catalog.age(v_next::pg_catalog.xid);
BEGIN
  IF v_before OPERATOR(pg_catalog.<=) 0 THEN
    RETURN TRUE;
  END IF;
  RETURN (pg_catalog.pg_xact_status(GREATEST(v_next::pg_catalog.text::pg_catalog.int8 OPERATOR(pg_catalog.-) v_before, 2)::pg_catalog.text::pg_catalog.xid8
  ) OPERATOR(pg_catalog.=) 'in progress') IS TRUE;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_lock"("p_id" pg_catalog.uuid, "p_mode" pg_catalog.text DEFAULT 'update', "p_wait" pg_catalog.text DEFAULT 'wait')
RETURNS SETOF "app"."t" LANGUAGE plpgsql VOLATILE SECURITY INVOKER ROWS 1 AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<writer>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_head pg_catalog.text;
  v_where pg_catalog.text := ' WHERE h."id" OPERATOR(pg_catalog.=) $1';
  v_tail pg_catalog.text := ' RETURNING h.*';
  v_new "app"."t";
  v_pins pg_catalog.text;
  v_last pg_catalog.text;
  v_mode pg_catalog.text := pg_catalog.lower($2 COLLATE pg_catalog."C");
  v_wait pg_catalog.text := pg_catalog.lower($3 COLLATE pg_catalog."C");
BEGIN
  IF (v_mode OPERATOR(pg_catalog.=) ANY('{update,no key update,share,key share}')) IS NOT TRUE THEN
    RAISE invalid_parameter_value USING MESSAGE = pg_catalog.format('%L is not a lock mode', $2), HINT = 'Use update, no key update, share or key share.';
  ELSIF (v_wait OPERATOR(pg_catalog.=) ANY('{wait,nowait,skip locked}')) IS NOT TRUE THEN
    RAISE invalid_parameter_value USING MESSAGE = pg_catalog.format('%L is not a way to wait for a lock', $3), HINT = 'Use wait, nowait or skip locked.';
  END IF;
  v_head := 'SELECT h.* FROM "app"."t" AS h';
  v_tail := pg_catalog.concat(' FOR ', v_mode, ' ', CASE WHEN v_wait OPERATOR(pg_catalog.<>) 'wait' THEN v_wait END);
  RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, v_tail) USING $1, v_new;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_update"("p_id" pg_catalog.uuid, "p_changes" pg_catalog.jsonb) RETURNS SETOF "app"."t"
LANGUAGE plpgsql VOLATILE SECURITY INVOKER ROWS 1 AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<writer>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_head pg_catalog.text;
  v_where pg_catalog.text := ' WHERE h."id" OPERATOR(pg_catalog.=) $1';
  v_tail pg_catalog.text := ' RETURNING h.*';
  v_new "app"."t";
  v_pins pg_catalog.text;
  v_last pg_catalog.text;
  v_given record;
BEGIN
  IF (pg_catalog.jsonb_typeof($2) OPERATOR(pg_catalog.=) 'object') IS NOT TRUE THEN
    RAISE invalid_parameter_value USING
      MESSAGE = pg_catalog.format('the changes must be a JSON object, not %s', COALESCE('a JSON ' OPERATOR(pg_catalog.||) pg_catalog.jsonb_typeof($2), 'NULL'));
  ELSIF $2 OPERATOR(pg_catalog.=) '{}' THEN
    RAISE invalid_parameter_value USING MESSAGE = 'the changes are an empty object, so there is nothing to set';
  END IF;
  SELECT NULL INTO v_new WHERE FALSE;
  SELECT pg_catalog.string_agg(pg_catalog.format('%1$I = ($2).%1$I', given.name), ', ') AS assignments,
    pg_catalog.min(given.name) FILTER (WHERE NOT pg_catalog.jsonb_exists(pg_catalog.to_jsonb(writer.v_new), given.name)) AS stranger,
    pg_catalog.jsonb_populate_record(writer.v_new, $2) AS whole INTO v_given FROM pg_catalog.jsonb_object_keys($2) AS given (name);
  IF v_given.stranger IS NOT NULL THEN
    RAISE undefined_column USING MESSAGE = pg_catalog.format('column "%s" of %s does not exist', v_given.stranger, 'app.t');
  END IF;
  v_new := v_given.whole;
  v_head := pg_catalog.concat('UPDATE "app"."t" AS h SET ', v_given.assignments);
  RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, v_tail) USING $1, v_new;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_delete"("p_id" pg_catalog.uuid) RETURNS SETOF "app"."t" LANGUAGE plpgsql VOLATILE SECURITY INVOKER ROWS 1 AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<writer>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_head pg_catalog.text;
  v_where pg_catalog.text := ' WHERE h."id" OPERATOR(pg_catalog.=) $1';
  v_tail pg_catalog.text := ' RETURNING h.*';
  v_new "app"."t";
  v_pins pg_catalog.text;
  v_last pg_catalog.text;
BEGIN
  v_head := 'DELETE FROM "app"."t" AS h';
  RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, v_tail) USING $1, v_new;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_delete_many"("p_ids" pg_catalog.uuid[]) RETURNS SETOF "app"."t" LANGUAGE plpgsql VOLATILE SECURITY INVOKER ROWS 100
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<writer>> DECLARE
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_head pg_catalog.text;
  v_where pg_catalog.text := ' WHERE h."id" OPERATOR(pg_catalog.=) ANY($1)';
  v_tail pg_catalog.text := ' RETURNING h.*';
  v_new "app"."t";
  v_pins pg_catalog.text;
  v_last pg_catalog.text;
BEGIN
  IF pg_catalog.cardinality($1) OPERATOR(pg_catalog.>) 100000 THEN
    RAISE program_limit_exceeded USING MESSAGE = pg_catalog.format('a batch holds at most 100000 ids, not %s', pg_catalog.cardinality($1)),
      HINT = 'Split the ids over several calls.';
  END IF;
  v_head := 'DELETE FROM "app"."t" AS h';
  RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, v_tail) USING $1, v_new;
END
$body$;
CREATE OR REPLACE FUNCTION "app"."t_claim"("p_id" pg_catalog.uuid) RETURNS pg_catalog.bool LANGUAGE plpgsql VOLATILE SECURITY INVOKER AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<claim>> DECLARE
  v_key pg_catalog.int8;
  v_entry pg_catalog.text;
  v_stack pg_catalog.text;
  v_taken pg_catalog.bool;
  v_statement pg_catalog.text := pg_catalog.timestamptz_send(pg_catalog.statement_timestamp());
  v_held pg_catalog.text := COALESCE(pg_catalog.current_setting('leafprobe.claims', TRUE), '');
  v_granted pg_catalog.text := pg_catalog.current_setting('leafprobe.granted', TRUE);
BEGIN
  IF NOT pg_catalog.starts_with(pg_catalog.current_setting('transaction_isolation'), 'read ') THEN
    RAISE invalid_transaction_state USING
      MESSAGE = pg_catalog.format('a claim cannot be made under %s, whose snapshot could hide the row of a rival', pg_catalog.upper(pg_catalog.current_setting('transaction_isolation'))),
      HINT = 'Claim and insert in a READ COMMITTED transaction.';
  ELSIF pg_catalog.row_security_active('app.t'::pg_catalog.regclass) OR pg_catalog.row_security_active('app.live'::pg_catalog.regclass) THEN
    RAISE insufficient_privilege USING MESSAGE = 'a claim cannot be made under row-level security, which could hide the row of a rival',
      HINT = 'Claim as a role that sees every row, or put the column that the policy goes by in scope.';
  ELSIF pg_catalog.num_nulls($1) OPERATOR(pg_catalog.>) 0 THEN
    RETURN TRUE;
  END IF;
  v_key := pg_catalog.hash_record_extended(ROW($1), 'app.t'::pg_catalog.regclass::pg_catalog.oid::pg_catalog.int8);
  v_entry := pg_catalog.lpad(pg_catalog.to_hex(v_key), 17);
  IF pg_catalog.strpos(v_held, v_entry) OPERATOR(pg_catalog.=) 0 THEN
    IF pg_catalog.octet_length(v_held) OPERATOR(pg_catalog./) 17 OPERATOR(pg_catalog.>=) (
      pg_catalog.current_setting('max_locks_per_transaction')::pg_catalog.int4
      OPERATOR(pg_catalog.*) pg_catalog.current_setting('max_connections')::pg_catalog.int4 OPERATOR(pg_catalog./) 2) THEN
      RAISE program_limit_exceeded USING
        MESSAGE = pg_catalog.format('a transaction holds at most %s claims, which is half the lock table', pg_catalog.octet_length(v_held) OPERATOR(pg_catalog./) 17),
        HINT = 'Commit more often, or raise max_locks_per_transaction.';
    END IF;
    v_held := pg_catalog.set_config('leafprobe.claims', pg_catalog.concat(v_held, v_entry), TRUE);
  END IF;
  PERFORM pg_catalog.pg_advisory_xact_lock(v_key);
  IF pg_catalog.has_table_privilege('app.t'::pg_catalog.regclass, 'SELECT') THEN
    v_taken := EXISTS (SELECT 1 FROM "app"."t_write_locate"($1)) OR EXISTS (SELECT 1 FROM "app"."live" AS l WHERE l."id" OPERATOR(pg_catalog.=) $1);
  ELSE
    v_taken := EXISTS (SELECT 1 FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) $1) OR EXISTS (SELECT 1 FROM "app"."live" AS l
      WHERE l."id" OPERATOR(pg_catalog.=) $1);
  END IF;
  IF v_taken THEN
    RETURN FALSE;
  END IF;
  GET DIAGNOSTICS v_stack = PG_CONTEXT;
  v_entry := pg_catalog.concat(' ', pg_catalog.hashtextextended(v_stack, v_key), '.');
  IF pg_catalog.starts_with(v_granted, v_statement) IS NOT TRUE THEN
    v_granted := v_statement;
  ELSIF pg_catalog.strpos(v_granted, v_entry) OPERATOR(pg_catalog.>) 0 THEN
    RETURN FALSE;
  END IF;
  v_granted := pg_catalog.set_config('leafprobe.granted', pg_catalog.concat(v_granted, v_entry), TRUE);
  RETURN TRUE;
END
$body$;
FOR v_found IN SELECT p.oid::regprocedure AS signature,
    p.proname = ANY('{"t_list_snapshot","t_recheck_catalog","t_lookup_recheck","t_provenance_recheck","t_detail_recheck","t_detail_many_recheck","t_record_recheck","t_list_recheck","t_write_locate_recheck","t_write_locate","t_recheck_committed","t_recheck_outdated","t_batch_probes","t_write_pins","t_write_own"}') AS is_helper,
    CASE WHEN p.proname = 't_list_snapshot' THEN '{}' ELSE '{}' END::jsonb AS leaf_list, encode(sha256(convert_to(
        concat_ws('|', p.prosrc, p.provolatile, p.prosecdef, p.proisstrict, p.proparallel, p.proconfig), 'UTF8')), 'hex') AS digest,
    coalesce(p.proacl, acldefault('f', p.proowner)) AS default_grants, coalesce(dropped.proacl, acldefault('f', dropped.proowner)) AS old_grants,
    dropped.proowner::regrole AS old_owner FROM pg_proc AS p LEFT JOIN unnest(v_dropped) AS dropped ON p.proname = dropped.proname
  WHERE p.pronamespace = quote_ident('app')::regnamespace AND v_stamp -> 'functions' @> to_jsonb(p.proname) LOOP
  EXECUTE format('COMMENT ON FUNCTION %s IS %L',
    v_found.signature, 'leafprobe ' || (v_stamp || v_found.leaf_list || jsonb_build_object('digest', v_found.digest))::text);
  IF v_found.old_owner IS NOT NULL THEN
    FOR v_grant IN SELECT * FROM aclexplode(v_found.default_grants) LOOP
      EXECUTE format('REVOKE ALL ON FUNCTION %s FROM %s', v_found.signature, coalesce(nullif(v_grant.grantee, 0)::regrole::text, 'PUBLIC'));
    END LOOP;
    EXECUTE format('ALTER FUNCTION %s OWNER TO %s', v_found.signature, v_found.old_owner);
    FOR v_grant IN SELECT * FROM aclexplode(nullif(v_found.old_grants, '{}')) LOOP
      EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s %s', v_found.signature, coalesce(nullif(v_grant.grantee, 0)::regrole::text, 'PUBLIC'),
        CASE WHEN v_grant.is_grantable THEN 'WITH GRANT OPTION' END);
    END LOOP;
  END IF;
  IF v_found.is_helper THEN
    EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', v_found.signature);
  END IF;
END LOOP;
PERFORM set_config('lock_timeout', v_lock_timeout, TRUE);
PERFORM set_config('search_path', v_search_path, TRUE);
END
$install$;
