-- leafprobe: readers for "app"."t"
DO $install$
DECLARE
  v_search_path pg_catalog.text := pg_catalog.current_setting('search_path');
  v_stamp pg_catalog.jsonb := '{"format": 1, "config": {"name": "app.t", "id": "id", "prefix": "t", "skew": "5s", "scope": ["tenant"], "lookup": [], "provenance": [], "live": null, "list": null, "seal": false, "seal_after": "1h", "write": false}, "facts": {"leaves": 2, "detaching": [], "tree": "18252adf7476eba2a1e308cfc5f3a308", "columns": {"at": "timestamp with time zone", "id": "bigint", "tenant": "integer"}, "live_columns": {}, "enum_labels": [], "row_security": false, "rival_index": false}, "functions": ["t_list_snapshot", "t_recheck_catalog", "t_recheck_committed", "t_recheck_outdated", "t_new_branches", "t_row_type", "t_row_dropped", "t_row_prefixes", "t_search_plain", "t_search_anew", "t_leaf_search", "t_lookup", "t_provenance", "t_detail", "t_gather", "t_gather_anew", "t_write_pins", "t_detail_many", "t_match", "t_match_many", "t_orm_cast", "t_orm_fits", "t_orm_match", "t_every_row", "t_orm_rows", "t_probes_1"], "seals": "", "revision": 7}';
  v_dropped pg_catalog.pg_proc[];
  v_found record;
  v_grant record;
  v_theirs pg_catalog.jsonb;
  v_detail pg_catalog.text;
BEGIN
PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', TRUE);
PERFORM pg_advisory_xact_lock(1441292014224092889);

-- Refuse to touch what is not ours, and drop what CREATE OR REPLACE could not replace.
FOR v_found IN
  SELECT
    p AS definition,
    p.oid::regprocedure AS signature,
    obj_description(p.oid, 'pg_proc') AS remark,
    wanted.proname IS NOT NULL AS is_wanted,
    coalesce(p.proargnames, '{}') = wanted.argument_names
      AND ARRAY(SELECT unnest(coalesce(p.proallargtypes, p.proargtypes::oid[] || p.prorettype)))
        = wanted.argument_types::regtype[]::oid[] AS fits
  FROM pg_proc AS p
  LEFT JOIN (
    VALUES
      (
        't_list_snapshot',
        '{"snapshot"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"text\x5c""}'::text[]
      ),
      (
        't_recheck_catalog',
        '{"p_table"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"regclass\x5c"","pg_catalog.tid[]"}'::text[]
      ),
      (
        't_recheck_committed',
        '{"p_changed"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"tid\x5c"[]","pg_catalog.bool"}'::text[]
      ),
      (
        't_recheck_outdated',
        '{}'::text[],
        '{"pg_catalog.bool"}'::text[]
      ),
      (
        't_new_branches',
        '{}'::text[],
        '{"pg_catalog.bool"}'::text[]
      ),
      (
        't_row_type',
        '{}'::text[],
        E'{"\x5c"app\x5c".\x5c"t\x5c""}'::text[]
      ),
      (
        't_row_dropped',
        '{"p_table"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"regclass\x5c"","pg_catalog.int4"}'::text[]
      ),
      (
        't_row_prefixes',
        '{"p_row"}'::text[],
        E'{"\x5c"app\x5c".\x5c"t\x5c"","pg_catalog.text[]"}'::text[]
      ),
      (
        't_search_plain',
        '{"p_id","p_tenant","p_wanted"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"int8\x5c"","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","pg_catalog.record"}'::text[]
      ),
      (
        't_search_anew',
        '{"p_id","p_tenant","p_wanted"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"int8\x5c"","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","pg_catalog.record"}'::text[]
      ),
      (
        't_leaf_search',
        '{"p_id","p_tenant","p_wanted"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"int8\x5c"","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","pg_catalog.record"}'::text[]
      ),
      (
        't_lookup',
        '{"p_id","p_tenant","location","id","at"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"int8\x5c"","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","\x5c"pg_catalog\x5c".\x5c"text\x5c"","\x5c"pg_catalog\x5c".\x5c"int8\x5c"","\x5c"pg_catalog\x5c".\x5c"timestamptz\x5c""}'::text[]
      ),
      (
        't_provenance',
        '{"p_id","p_tenant","p_include_live","location","leaf","stage","probes","born_at"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"int8\x5c"","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","\x5c"pg_catalog\x5c".\x5c"bool\x5c"","\x5c"pg_catalog\x5c".\x5c"text\x5c"","\x5c"pg_catalog\x5c".\x5c"regclass\x5c"","\x5c"pg_catalog\x5c".\x5c"text\x5c"","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","\x5c"pg_catalog\x5c".\x5c"timestamptz\x5c""}'::text[]
      ),
      (
        't_detail',
        '{"p_id","p_tenant"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"int8\x5c"","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","\x5c"app\x5c".\x5c"t\x5c""}'::text[]
      ),
      (
        't_gather',
        '{"p_ids","p_tenant","p_pins"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"int8\x5c"[]","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","\x5c"pg_catalog\x5c".\x5c"text\x5c"","\x5c"app\x5c".\x5c"t\x5c""}'::text[]
      ),
      (
        't_gather_anew',
        '{"p_ids","p_tenant"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"int8\x5c"[]","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","\x5c"app\x5c".\x5c"t\x5c""}'::text[]
      ),
      (
        't_write_pins',
        '{"p_numbering","p_probes"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"int8\x5c"","\x5c"pg_catalog\x5c".\x5c"int2\x5c"[]","pg_catalog.text"}'::text[]
      ),
      (
        't_detail_many',
        '{"p_ids","p_tenant"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"int8\x5c"[]","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","\x5c"app\x5c".\x5c"t\x5c""}'::text[]
      ),
      (
        't_match',
        '{"p_row","p_id","p_tenant"}'::text[],
        E'{"\x5c"app\x5c".\x5c"t\x5c"","\x5c"pg_catalog\x5c".\x5c"int8\x5c"","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","pg_catalog.bool"}'::text[]
      ),
      (
        't_match_many',
        '{"p_row","p_ids","p_tenant"}'::text[],
        E'{"\x5c"app\x5c".\x5c"t\x5c"","\x5c"pg_catalog\x5c".\x5c"int8\x5c"[]","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","pg_catalog.bool"}'::text[]
      ),
      (
        't_orm_cast',
        '{"p_value","p_like"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"anycompatible\x5c"","\x5c"pg_catalog\x5c".\x5c"anyelement\x5c"","pg_catalog.anyelement"}'::text[]
      ),
      (
        't_orm_fits',
        '{"p_row","p_values","p_columns"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"anyelement\x5c"","\x5c"pg_catalog\x5c".\x5c"anycompatiblearray\x5c"","\x5c"pg_catalog\x5c".\x5c"text\x5c"[]","pg_catalog.bool"}'::text[]
      ),
      (
        't_orm_match',
        '{"p_row","p_values","p_columns","p_scope"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"anyelement\x5c"","\x5c"pg_catalog\x5c".\x5c"anycompatiblearray\x5c"","\x5c"pg_catalog\x5c".\x5c"text\x5c"[]","\x5c"pg_catalog\x5c".\x5c"text\x5c"[]","pg_catalog.bool"}'::text[]
      ),
      (
        't_every_row',
        '{"p_id","p_tenant"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"int8\x5c"","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","\x5c"app\x5c".\x5c"t\x5c""}'::text[]
      ),
      (
        't_orm_rows',
        '{"p_row","p_values","p_columns","p_scope"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"anyelement\x5c"","\x5c"pg_catalog\x5c".\x5c"anycompatiblearray\x5c"","\x5c"pg_catalog\x5c".\x5c"text\x5c"[]","\x5c"pg_catalog\x5c".\x5c"text\x5c"[]","pg_catalog.anyelement"}'::text[]
      ),
      (
        't_probes_1',
        '{"p_id","p_tenant","p_wanted","p_probe","p_probes","p_numbering"}'::text[],
        E'{"\x5c"pg_catalog\x5c".\x5c"int8\x5c"","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","\x5c"pg_catalog\x5c".\x5c"int2\x5c"","\x5c"pg_catalog\x5c".\x5c"int4\x5c"","\x5c"pg_catalog\x5c".\x5c"int8\x5c"","pg_catalog.record"}'::text[]
      )
  ) AS wanted (proname, argument_names, argument_types) ON p.proname = wanted.proname
  WHERE p.pronamespace = quote_ident('app')::regnamespace
    AND p.proname = ANY('{"t_seal_open","t_seal_probes","t_seal_changes","t_seal_planned","t_seal_doubts","t_list_snapshot","t_recheck_catalog","t_recheck_committed","t_recheck_outdated","t_new_branches","t_row_type","t_row_dropped","t_row_prefixes","t_search_plain","t_search_anew","t_leaf_search","t_lookup","t_provenance","t_detail","t_gather","t_gather_anew","t_write_pins","t_detail_many","t_record","t_list_recheck","t_list","t_rows","t_rows_many","t_match","t_match_many","t_write_find","t_write_check","t_write_own","t_lock","t_update","t_delete","t_delete_many","t_write_taken","t_write_joined","t_claim","t_match_doubt","t_match_planning","t_match_anew","t_match_regions","t_match_plan","t_match_values","t_match_between","t_match_between_more","t_match_discard","t_match_retry","t_match_guard","t_match_within","t_orm_plan","t_orm_within","t_orm_cast","t_orm_fits","t_orm_match","t_every_row","t_orm_rows","t_orm_offer","t_probes_1","t_probes_2","t_probes_3","t_probes_4","t_probes_5","t_probes_6","t_probes_7","t_probes_8","t_probes_9","t_probes_10","t_probes_11","t_probes_12","t_probes_13","t_probes_14","t_probes_15","t_probes_16","t_probes_17","t_probes_18","t_probes_19","t_probes_20","t_probes_21","t_probes_22","t_probes_23","t_probes_24","t_probes_25","t_probes_26","t_probes_27","t_probes_28","t_probes_29","t_probes_30","t_probes_31","t_probes_32","t_lookup_recheck","t_provenance_recheck","t_detail_recheck","t_detail_many_recheck","t_record_recheck","t_rows_recheck","t_rows_many_recheck","t_write_locate_recheck","t_write_locate","t_batch_probes","t_rows_probes","t_seal_tree","t_unique_hold","t_unique_lend","t_unique_ids","t_unique_alone","t_unique_check"}')
LOOP
  BEGIN
    v_theirs := substring(v_found.remark, '^leafprobe ([{].*[}])$');
  EXCEPTION WHEN invalid_text_representation THEN
    v_theirs := NULL;
  END;
  IF v_theirs IS NULL AND NOT starts_with(ltrim((v_found.definition).prosrc, E'\r\n'), '-- Published by leafprobe.') THEN
    CONTINUE WHEN NOT v_found.is_wanted;
    RAISE duplicate_function USING
      MESSAGE = format('the function %s was not made by leafprobe', v_found.signature),
      HINT = 'rename it, or give the readers another prefix';
  ELSIF v_theirs -> 'format' > v_stamp -> 'format' OR v_theirs -> 'revision' > v_stamp -> 'revision' THEN
    RAISE duplicate_function USING
      MESSAGE = format('the function %s was made by a newer leafprobe', v_found.signature),
      HINT = 'upgrade leafprobe';
  ELSIF to_regclass(v_theirs -> 'config' ->> 'name') <> 'app.t'::regclass THEN
    RAISE duplicate_function USING
      MESSAGE = format('the function %s reads %s', v_found.signature, v_theirs -> 'config' ->> 'name'),
      HINT = 'give the readers of this table another prefix';
  END IF;
  -- The trigger's function goes last, with its trigger, since that locks the table.
  CONTINUE WHEN v_found.fits OR (v_found.definition).prorettype = 'trigger'::regtype;
  -- A call that is under way may still need this helper, so it goes only with the next publication.
  IF NOT v_found.is_wanted AND (v_found.definition).proname = ANY('{"t_probes_1","t_probes_2","t_probes_3","t_probes_4","t_probes_5","t_probes_6","t_probes_7","t_probes_8","t_probes_9","t_probes_10","t_probes_11","t_probes_12","t_probes_13","t_probes_14","t_probes_15","t_probes_16","t_probes_17","t_probes_18","t_probes_19","t_probes_20","t_probes_21","t_probes_22","t_probes_23","t_probes_24","t_probes_25","t_probes_26","t_probes_27","t_probes_28","t_probes_29","t_probes_30","t_probes_31","t_probes_32","t_match_doubt","t_match_planning","t_list_snapshot","t_recheck_catalog","t_recheck_committed","t_recheck_outdated","t_new_branches","t_row_type","t_row_dropped","t_row_prefixes","t_search_plain","t_search_anew","t_leaf_search","t_write_pins","t_gather","t_write_find","t_match_anew","t_match_regions","t_match_plan","t_gather_anew","t_match_values","t_match_between","t_match_between_more","t_match_discard","t_match_retry","t_match_guard","t_match_within","t_orm_plan","t_orm_within","t_orm_offer","t_lookup_recheck","t_provenance_recheck","t_detail_recheck","t_detail_many_recheck","t_record_recheck","t_rows_recheck","t_rows_many_recheck","t_write_locate_recheck","t_write_locate","t_batch_probes","t_rows_probes","t_seal_tree"}')
    AND (v_theirs -> 'spare' @> to_jsonb((v_found.definition).proname)) IS NOT TRUE
  THEN
    v_stamp := v_stamp || jsonb_build_object(
      'functions', v_stamp -> 'functions' || to_jsonb((v_found.definition).proname),
      'spare', coalesce(v_stamp -> 'spare', '[]') || to_jsonb((v_found.definition).proname)
    );
    CONTINUE;
  END IF;
  v_dropped := v_dropped || v_found.definition;
  BEGIN
    EXECUTE format('DROP FUNCTION %s', v_found.signature);
  EXCEPTION WHEN dependent_objects_still_exist THEN
    GET STACKED DIAGNOSTICS v_detail = PG_EXCEPTION_DETAIL;
    RAISE dependent_objects_still_exist USING
      MESSAGE = format('%s has to be dropped, as its arguments or columns change, but %s', v_found.signature, v_detail),
      HINT = 'drop what depends on it, publish, and create that again; or publish under a new prefix';
  END;
END LOOP;

CREATE OR REPLACE FUNCTION "app"."t_list_snapshot"(
)
RETURNS TABLE (
  "snapshot" pg_catalog.text
)
LANGUAGE plpgsql VOLATILE SECURITY INVOKER STRICT ROWS 1
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
BEGIN
  RETURN QUERY SELECT pg_catalog.pg_current_snapshot()::pg_catalog.text;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_recheck_catalog"(
  "p_table" pg_catalog.regclass
)
RETURNS pg_catalog.tid[]
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Returns the places of the pg_class rows under $1 that the snapshot sees with an xmax, or NULL.
BEGIN
  RETURN (
    WITH RECURSIVE tree AS (
      SELECT top.oid, c.ctid AS place, c.xmax AS ended, c.relkind
      FROM (VALUES ($1::pg_catalog.oid)) AS top (oid)
      LEFT JOIN pg_catalog.pg_class AS c ON c.oid OPERATOR(pg_catalog.=) top.oid
      UNION ALL
      SELECT child.oid, child.ctid, child.xmax, child.relkind
      FROM tree
      CROSS JOIN LATERAL (
        SELECT c.oid, c.ctid, c.xmax, c.relkind
        FROM pg_catalog.pg_class AS c
        WHERE c.oid OPERATOR(pg_catalog.=) ANY(ARRAY(
          SELECT i.inhrelid FROM pg_catalog.pg_inherits AS i WHERE i.inhparent OPERATOR(pg_catalog.=) tree.oid
        ))
        OFFSET 0  -- keeps this to one index scan for each branch
      ) AS child
      WHERE tree.relkind OPERATOR(pg_catalog.=) 'p'
    )
    -- No row is at (0,0), which stands for a table that the snapshot does not see at all.
    SELECT pg_catalog.array_agg(COALESCE(tree.place, '(0,0)'))
    FROM tree
    WHERE (tree.ended OPERATOR(pg_catalog.=) '0'::pg_catalog.xid) IS NOT TRUE
  );
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_recheck_committed"(
  "p_changed" pg_catalog.tid[]
)
RETURNS pg_catalog.bool
LANGUAGE plpgsql VOLATILE SECURITY INVOKER STRICT
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Being VOLATILE, this takes a new snapshot. A pg_class row that it no longer sees has been replaced.
BEGIN
  RETURN pg_catalog.cardinality($1) OPERATOR(pg_catalog.>) (
    SELECT pg_catalog.count(*) FROM pg_catalog.pg_class AS c WHERE c.ctid OPERATOR(pg_catalog.=) ANY($1)
  );
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_recheck_outdated"(
)
RETURNS pg_catalog.bool
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- A snapshot sees no rows in a leaf that was truncated, rewritten or replaced after it was taken.
BEGIN
  -- If this transaction has written nothing, and no other has ended since, the catalog is as it was.
  IF pg_catalog.pg_current_xact_id_if_assigned() IS NULL AND NOT (pg_catalog.pg_is_in_recovery() OR pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) (
    SELECT fresh.snapshot FROM "app"."t_list_snapshot"() AS fresh
  )) THEN
    RETURN FALSE;
  END IF;
  RETURN "app"."t_recheck_committed"(
    "app"."t_recheck_catalog"('app.t'::pg_catalog.regclass)
  ) IS TRUE;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_new_branches"(
)
RETURNS pg_catalog.bool
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- While a generic plan is being made, the server discards it only for a change to a table that the
-- statement names. An ATTACH changes just its branch, so under any other it could be missed for good.
BEGIN
  RETURN EXISTS (
    SELECT 1 FROM pg_catalog.pg_partitioned_table AS k
    WHERE k.partrelid OPERATOR(pg_catalog.<>) ALL('{}'::pg_catalog.oid[])
      AND k.partrelid OPERATOR(pg_catalog.<>) 'app.t'::pg_catalog.regclass::pg_catalog.oid
      AND (
        SELECT i.inhparent FROM pg_catalog.pg_inherits AS i WHERE i.inhrelid OPERATOR(pg_catalog.=) k.partrelid
      ) OPERATOR(pg_catalog.=) ANY(pg_catalog.array_append(
        '{}'::pg_catalog.oid[], 'app.t'::pg_catalog.regclass::pg_catalog.oid
      ))
  );
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_row_type"(
)
RETURNS "app"."t"
LANGUAGE plpgsql IMMUTABLE SECURITY INVOKER STRICT
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
BEGIN
  RETURN NULL;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_row_dropped"(
  "p_table" pg_catalog.regclass
)
RETURNS pg_catalog.int4
LANGUAGE plpgsql IMMUTABLE SECURITY INVOKER STRICT
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = 'force_generic_plan'
SET enable_seqscan = 'off'
SET enable_bitmapscan = 'off'
SET jit = 'off'
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- It is IMMUTABLE so that its answer becomes part of the caller's plan, which is discarded when the
-- table changes. It reads the catalog's caches, and so no snapshot.
DECLARE
  v_number int2 := 1;
  v_dropped int4 := 0;
BEGIN
  WHILE pg_describe_object('pg_class'::regclass, $1, v_number) IS NOT NULL LOOP
    v_dropped := v_dropped + num_nulls(has_column_privilege($1, v_number, 'SELECT'));
    v_number := v_number + 1;
  END LOOP;
  RETURN v_dropped;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_row_prefixes"(
  "p_row" "app"."t"
)
RETURNS pg_catalog.text[]
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = 'force_generic_plan'
SET enable_seqscan = 'off'
SET enable_bitmapscan = 'off'
SET jit = 'off'
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
DECLARE
  v_name text;
  v_select text;
  v_selects text[];
BEGIN
  FOR v_name IN SELECT json_object_keys(row_to_json($1)) LOOP
    v_select := format('%s($1).%I', COALESCE(v_select || ', ', 'SELECT '), v_name);
    v_selects := v_select || v_selects;
  END LOOP;
  RETURN v_selects;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_search_plain"(
  "p_id" pg_catalog.int8,
  "p_tenant" pg_catalog.int4,
  "p_wanted" pg_catalog.int4
)
RETURNS pg_catalog.record
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
DECLARE
  v_hit record;
BEGIN
  EXECUTE pg_catalog.concat(
    'SELECT ''sweep''::pg_catalog.text AS stage, 1 AS probes',
    CASE WHEN ($3 OPERATOR(pg_catalog.&) 4) OPERATOR(pg_catalog.>) 0 THEN ', h.tableoid::pg_catalog.regclass AS leaf' END,
    CASE WHEN ($3 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN ', COALESCE(h.*) AS h_row' END,
    CASE WHEN ($3 OPERATOR(pg_catalog.&) 2) OPERATOR(pg_catalog.>) 0 THEN ', h."id" AS h1' END,
    CASE WHEN ($3 OPERATOR(pg_catalog.&) 2) OPERATOR(pg_catalog.>) 0 THEN ', h."at" AS h2' END,
    ' FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) $1 AND h."tenant" OPERATOR(pg_catalog.=) $2 LIMIT 1'
  ) INTO v_hit USING $1, $2;
  IF v_hit.stage IS NOT NULL THEN
    RETURN v_hit;
  END IF;
  RETURN NULL;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_search_anew"(
  "p_id" pg_catalog.int8,
  "p_tenant" pg_catalog.int4,
  "p_wanted" pg_catalog.int4
)
RETURNS pg_catalog.record
LANGUAGE plpgsql VOLATILE SECURITY INVOKER STRICT
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Being VOLATILE, this takes a new snapshot for each statement.
DECLARE
  v_hit record;
BEGIN
  FOR v_attempt IN 1 .. 5 LOOP
    EXIT WHEN ($3 OPERATOR(pg_catalog.&) 512) OPERATOR(pg_catalog.>) 0;
    v_hit := "app"."t_leaf_search"($1, $2, $3 OPERATOR(pg_catalog.|) 128);
    IF pg_catalog.num_nulls(v_hit) OPERATOR(pg_catalog.=) 1 THEN
      RETURN NULL;
    ELSIF v_hit.stage OPERATOR(pg_catalog.<>) 'outdated' THEN
      RETURN v_hit;
    END IF;
  END LOOP;
  -- The first call takes the locks, so that the second's snapshot is younger.
  v_hit := "app"."t_search_plain"($1, $2, $3);
  RETURN "app"."t_search_plain"($1, $2, $3);
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_leaf_search"(
  "p_id" pg_catalog.int8,
  "p_tenant" pg_catalog.int4,
  "p_wanted" pg_catalog.int4
)
RETURNS pg_catalog.record
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- It returns NULL if the id is absent. It runs under the settings of the function that calls it.
<<search>>
DECLARE
  v_next pg_catalog.int2[];  -- the probes to run
  v_probe pg_catalog.int2;
  v_count pg_catalog.int4 := 0;
  v_hit record;
  v_hits pg_catalog.int2[];
  v_afresh pg_catalog.bool;  -- whether cached plans are in doubt
  v_last pg_catalog.bool;  -- whether v_next is the last list
  v_first record;
BEGIN
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- A lock on no relation is one, so an open transaction cannot go on with outdated plans.
  -- A probe reads a system column, which grants on single columns do not allow.
  IF pg_catalog.pg_relation_size('0'::pg_catalog.oid) IS NOT NULL OR NOT pg_catalog.has_table_privilege('app.t'::pg_catalog.regclass, 'SELECT') THEN
    IF NOT ($3 OPERATOR(pg_catalog.&) 80) OPERATOR(pg_catalog.>) 0 THEN
      RETURN "app"."t_search_plain"($1, $2, $3);
    END IF;
    SELECT 'unknown'::pg_catalog.text AS stage INTO v_hit;
    RETURN v_hit;
  END IF;

  -- Route by id ranges. A binary search over constants picks a stretch of the
  -- array below: the numbers of the probes to try, the likeliest first, padded with 0.
  IF ($3 OPERATOR(pg_catalog.&) 32) OPERATOR(pg_catalog.>) 0 THEN
    v_next := '{}';
  ELSE
    v_probe := 1 OPERATOR(pg_catalog.+) CASE
      WHEN $1::pg_catalog.float8 OPERATOR(pg_catalog.<) '6000.5'
      THEN pg_catalog.width_bucket($1::pg_catalog.float8, '{4999.5,6000.5}'::pg_catalog.float8[])
      ELSE 3 OPERATOR(pg_catalog.+) pg_catalog.width_bucket(pg_catalog.statement_timestamp(), '{}'::pg_catalog.timestamptz[])
    END;
    v_next := pg_catalog.array_remove(('{1,2,3,2,3,1,3,2,0,3,2,1}'::pg_catalog.int2[])[
      v_probe OPERATOR(pg_catalog.*) 3 OPERATOR(pg_catalog.-) 2:v_probe OPERATOR(pg_catalog.*) 3
    ], '0');
  END IF;
  LOOP
    FOREACH v_probe IN ARRAY v_next LOOP
      v_count := v_count OPERATOR(pg_catalog.+) 1;
      -- Most calls are for the newest leaves, so those take no further call.
      IF v_probe OPERATOR(pg_catalog.=) ANY('{1,2}'::pg_catalog.int2[]) AND v_afresh IS NULL THEN
        IF v_probe OPERATOR(pg_catalog.<) 2 THEN
          -- probe 1, leaves: "app"."jan_1"
          SELECT 'likely'::pg_catalog.text AS stage, search.v_count AS probes, h.tableoid::pg_catalog.regclass AS leaf,
            CASE WHEN ($3 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN COALESCE(h.*) END AS h_row, h."id" AS h1, h."at" AS h2
          INTO v_hit
          FROM "app"."t" AS h
          WHERE h."id" OPERATOR(pg_catalog.>=) $1 AND h."id" OPERATOR(pg_catalog.<=) $1
            AND h."tenant" OPERATOR(pg_catalog.=) $2
            AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00'
              OR h."at" IS NULL AND h."at" IS NOT NULL)
          ORDER BY h."id" LIMIT 1 OFFSET (($3 OPERATOR(pg_catalog.&) 2048) OPERATOR(pg_catalog.>) 0)::pg_catalog.int4;
        ELSE
          -- probe 2, leaves: "app"."jan_2"
          SELECT 'likely'::pg_catalog.text AS stage, search.v_count AS probes, h.tableoid::pg_catalog.regclass AS leaf,
            CASE WHEN ($3 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN COALESCE(h.*) END AS h_row, h."id" AS h1, h."at" AS h2
          INTO v_hit
          FROM "app"."t" AS h
          WHERE h."id" OPERATOR(pg_catalog.>=) $1 AND h."id" OPERATOR(pg_catalog.<=) $1
            AND h."tenant" OPERATOR(pg_catalog.=) $2
            AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-02 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-03 00:00:00+00'
              OR h."at" IS NULL AND h."at" IS NOT NULL)
          ORDER BY h."id" LIMIT 1 OFFSET (($3 OPERATOR(pg_catalog.&) 2048) OPERATOR(pg_catalog.>) 0)::pg_catalog.int4;
        END IF;
        IF FOUND AND NOT ($3 OPERATOR(pg_catalog.&) 16) OPERATOR(pg_catalog.>) 0 THEN
          RETURN v_hit;
        END IF;
        CONTINUE WHEN NOT FOUND;
      -- Only the first probes keep their locks. But on a standby, a conflict with recovery inside
      -- a block would end the connection, and not just the statement.
      ELSIF v_afresh IS NULL AND (v_count OPERATOR(pg_catalog.<=) 32 AND v_probe OPERATOR(pg_catalog.<=) 3 AND NOT ($3 OPERATOR(pg_catalog.&) 1024) OPERATOR(pg_catalog.>) 0 OR pg_catalog.pg_is_in_recovery()) THEN
        v_hit := "app"."t_probes_1"($1, $2, $3, v_probe, v_count, 6731047204373244515);
      ELSE
        BEGIN
          IF v_afresh THEN
            PERFORM pg_catalog.set_config('plan_cache_mode', 'force_custom_plan', TRUE);
          END IF;
          v_hit := "app"."t_probes_1"($1, $2, $3, v_probe, v_count, 6731047204373244515);
          IF v_afresh THEN
            PERFORM pg_catalog.set_config('plan_cache_mode', 'force_generic_plan', TRUE);
          END IF;
          IF pg_catalog.num_nulls(v_hit) OPERATOR(pg_catalog.=) 1 THEN
            RAISE SQLSTATE 'LP001';
          END IF;
        EXCEPTION WHEN SQLSTATE 'LP001' THEN
          NULL;
        END;
      END IF;
      CONTINUE WHEN pg_catalog.num_nulls(v_hit) OPERATOR(pg_catalog.=) 1;
      IF NOT ($3 OPERATOR(pg_catalog.&) 16) OPERATOR(pg_catalog.>) 0 AND v_hit.stage OPERATOR(pg_catalog.<>) 'renumbered' THEN
        RETURN v_hit;
      ELSIF v_hit.stage OPERATOR(pg_catalog.=) 'renumbered' THEN
        -- Another publication has come since this call began.
        IF NOT ($3 OPERATOR(pg_catalog.&) 256) OPERATOR(pg_catalog.>) 0 THEN
          RETURN "app"."t_leaf_search"($1, $2, $3 OPERATOR(pg_catalog.|) 256);
        END IF;
        IF NOT ($3 OPERATOR(pg_catalog.&) 80) OPERATOR(pg_catalog.>) 0 THEN
          RETURN "app"."t_search_plain"($1, $2, $3);
        END IF;
        SELECT 'unknown'::pg_catalog.text AS stage INTO v_hit;
        RETURN v_hit;
      END IF;
      v_hits := pg_catalog.array_append(v_hits, v_probe);
      v_first := v_hit;
      EXIT WHEN NOT ($3 OPERATOR(pg_catalog.&) 32) OPERATOR(pg_catalog.>) 0;
    END LOOP;
    EXIT WHEN v_hits IS NOT NULL AND NOT ($3 OPERATOR(pg_catalog.&) 32) OPERATOR(pg_catalog.>) 0 OR v_last;

    IF ($3 OPERATOR(pg_catalog.&) 64) OPERATOR(pg_catalog.>) 0 THEN
      SELECT 'unknown'::pg_catalog.text AS stage INTO v_hit;
      RETURN v_hit;
    END IF;
    -- The sweep is the parent query itself, so no mistake above can cost a row.
    PERFORM 1 FROM "app"."t" AS h WHERE FALSE;
    v_afresh := NULLIF("app"."t_new_branches"(), FALSE);
    v_next := '{4}'::pg_catalog.int2[];
    v_hits := NULL;
    v_last := TRUE;
  END LOOP;

  -- The snapshot is older than the locks that were taken above. If a leaf was truncated, rewritten or
  -- replaced in between, the snapshot sees none of its rows.
  IF v_last AND (v_hits IS NULL OR ($3 OPERATOR(pg_catalog.&) 32) OPERATOR(pg_catalog.>) 0) THEN
    IF "app"."t_recheck_outdated"() THEN
      IF NOT ($3 OPERATOR(pg_catalog.&) 128) OPERATOR(pg_catalog.>) 0 THEN
        RETURN "app"."t_search_anew"($1, $2, $3);
      END IF;
      SELECT 'outdated'::pg_catalog.text AS stage INTO v_hit;
      RETURN v_hit;
    END IF;
  END IF;
  IF v_hits IS NULL THEN
    RETURN NULL;
  END IF;
  IF ($3 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN
    -- The row that was found is the only one, unless its probe has a second.
    v_probe := v_hits[1];
    IF pg_catalog.cardinality(v_hits) OPERATOR(pg_catalog.=) 1 AND v_afresh IS NULL AND v_probe OPERATOR(pg_catalog.<=) 3 THEN
      v_hit := "app"."t_probes_1"($1, $2, 2048, v_probe, v_count, 6731047204373244515);
    ELSE
      v_hit := v_first;
    END IF;
    SELECT
      'found'::pg_catalog.text AS stage, 6731047204373244515::pg_catalog.int8 AS numbering, v_hits AS hits,
      CASE WHEN pg_catalog.num_nulls(v_hit) OPERATOR(pg_catalog.=) 1 THEN ARRAY[v_first.h_row] END AS h_rows
    INTO v_hit;
    RETURN v_hit;
  END IF;
  SELECT 'found'::pg_catalog.text AS stage, 6731047204373244515::pg_catalog.int8 AS numbering, v_hits AS hits INTO v_hit;
  RETURN v_hit;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_lookup"(
  "p_id" pg_catalog.int8,
  "p_tenant" pg_catalog.int4
)
RETURNS TABLE (
  "location" pg_catalog.text,
  "id" pg_catalog.int8,
  "at" pg_catalog.timestamptz
)
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT ROWS 1
SET plan_cache_mode = 'force_generic_plan'
SET enable_partition_pruning = 'on'
SET jit = 'off'
SET enable_seqscan = 'off'
SET enable_bitmapscan = 'off'
SET enable_sort = 'off'
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
DECLARE
  v_hit record;
BEGIN
  v_hit := "app"."t_leaf_search"($1, $2, 2);
  IF pg_catalog.num_nulls(v_hit) OPERATOR(pg_catalog.=) 1 THEN
    RETURN;
  END IF;
  RETURN QUERY SELECT 'HISTORY'::pg_catalog.text, v_hit.h1, v_hit.h2;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_provenance"(
  "p_id" pg_catalog.int8,
  "p_tenant" pg_catalog.int4,
  "p_include_live" pg_catalog.bool DEFAULT true
)
RETURNS TABLE (
  "location" pg_catalog.text,
  "leaf" pg_catalog.regclass,
  "stage" pg_catalog.text,
  "probes" pg_catalog.int4,
  "born_at" pg_catalog.timestamptz
)
LANGUAGE plpgsql STABLE SECURITY INVOKER ROWS 1
SET plan_cache_mode = 'force_generic_plan'
SET enable_partition_pruning = 'on'
SET jit = 'off'
SET enable_seqscan = 'off'
SET enable_bitmapscan = 'off'
SET enable_sort = 'off'
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
DECLARE
  v_hit record;
BEGIN
  IF pg_catalog.num_nulls($1, $2) OPERATOR(pg_catalog.>) 0 THEN
    RETURN;
  END IF;
  v_hit := "app"."t_leaf_search"($1, $2, 4);
  IF pg_catalog.num_nulls(v_hit) OPERATOR(pg_catalog.=) 1 THEN
    RETURN;
  END IF;
  RETURN QUERY SELECT 'HISTORY'::pg_catalog.text, v_hit.leaf, v_hit.stage, v_hit.probes, NULL::pg_catalog.timestamptz;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_detail"(
  "p_id" pg_catalog.int8,
  "p_tenant" pg_catalog.int4
)
RETURNS SETOF "app"."t"
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT ROWS 1
SET plan_cache_mode = 'force_generic_plan'
SET enable_partition_pruning = 'on'
SET jit = 'off'
SET enable_seqscan = 'off'
SET enable_bitmapscan = 'off'
SET enable_sort = 'off'
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
DECLARE
  v_hit record;
  v_dropped pg_catalog.int4 := "app"."t_row_dropped"('app.t'::pg_catalog.regclass);
  v_select pg_catalog.text;
BEGIN
  v_hit := "app"."t_leaf_search"($1, $2, 1);
  IF pg_catalog.num_nulls(v_hit) OPERATOR(pg_catalog.=) 1 THEN
    RETURN;
  END IF;
  IF v_dropped OPERATOR(pg_catalog.<>) "app"."t_row_dropped"('app.t'::pg_catalog.regclass) THEN
    -- The later values would move up under the wrong names.
    RAISE datatype_mismatch USING MESSAGE = 'a column of app.t was dropped during this statement', HINT = 'Run the statement again.';
  END IF;
  BEGIN
    RETURN NEXT COALESCE(v_hit.h_row, "app"."t_row_type"());
  EXCEPTION WHEN datatype_mismatch THEN
    -- Columns were added after the calling statement took its row type, so it gets those that it knows.
    FOREACH v_select IN ARRAY "app"."t_row_prefixes"(v_hit.h_row) LOOP
      BEGIN
        RETURN QUERY EXECUTE v_select USING v_hit.h_row;
        v_select := NULL;
        EXIT;
      EXCEPTION WHEN datatype_mismatch THEN
        NULL;
      END;
    END LOOP;
    IF v_select IS NOT NULL THEN
      RAISE;
    END IF;
  END;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_gather"(
  "p_ids" pg_catalog.int8[],
  "p_tenant" pg_catalog.int4,
  "p_pins" pg_catalog.text
)
RETURNS SETOF "app"."t"
LANGUAGE plpgsql STABLE SECURITY INVOKER ROWS 100
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- With no condition on the key, it sweeps in slices that give their locks back.
DECLARE
  v_select pg_catalog.text := 'SELECT h.* FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) ANY($1) AND h."tenant" OPERATOR(pg_catalog.=) $2 AND (TRUE OR COALESCE(h.*, "app"."t_row_type"()) IS NULL)';
  v_pins pg_catalog.text := $3;
BEGIN
  IF v_pins IS NOT NULL OR pg_catalog.pg_is_in_recovery() THEN
    v_pins := COALESCE(v_pins, 'TRUE');
    RETURN QUERY EXECUTE pg_catalog.concat(v_select, ' AND (', v_pins, ')') USING $1, $2;
    RETURN;
  END IF;
  FOREACH v_pins IN ARRAY '{"TRUE"}'::pg_catalog.text[] LOOP
    BEGIN
      RETURN QUERY EXECUTE pg_catalog.concat(v_select, ' AND (', v_pins, ')') USING $1, $2;
      IF NOT FOUND THEN
        RAISE SQLSTATE 'LP001';
      END IF;
    EXCEPTION WHEN SQLSTATE 'LP001' THEN
      NULL;
    END;
  END LOOP;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_gather_anew"(
  "p_ids" pg_catalog.int8[],
  "p_tenant" pg_catalog.int4
)
RETURNS SETOF "app"."t"
LANGUAGE plpgsql VOLATILE SECURITY INVOKER ROWS 100
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Being VOLATILE, this takes a new snapshot, and takes it after the locks.
BEGIN
  RETURN QUERY EXECUTE 'SELECT h.* FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) ANY($1) AND h."tenant" OPERATOR(pg_catalog.=) $2 AND (TRUE OR COALESCE(h.*, "app"."t_row_type"()) IS NULL)' USING $1, $2;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_write_pins"(
  "p_numbering" pg_catalog.int8,
  "p_probes" pg_catalog.int2[]
)
RETURNS pg_catalog.text
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT
SET plan_cache_mode = 'force_generic_plan'
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Returns a condition on the table h that takes in all leaves of the probes $2. NULL means that only
-- the whole table will do: another publication has other numbers, or too many would be slow to plan.
DECLARE
  v_probe pg_catalog.int2;
  v_pins pg_catalog.text;
BEGIN
  IF $1 OPERATOR(pg_catalog.<>) 6731047204373244515 OR 0 OPERATOR(pg_catalog.=) ANY($2) THEN
    RETURN NULL;
  ELSIF pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 1 THEN
    $2 := ARRAY(SELECT DISTINCT pg_catalog.unnest($2) ORDER BY 1);
  END IF;
  IF pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 128 THEN
    RETURN NULL;
  END IF;
  FOREACH v_probe IN ARRAY $2 LOOP
    v_pins := pg_catalog.concat_ws(' OR ', v_pins, (E'{"(h.\x5c"at\x5c" OPERATOR(pg_catalog.>=) ''2026-01-01 00:00:00+00'' AND h.\x5c"at\x5c" OPERATOR(pg_catalog.<) ''2026-01-02 00:00:00+00'' OR h.\x5c"at\x5c" IS NULL AND h.\x5c"at\x5c" IS NOT NULL)","(h.\x5c"at\x5c" OPERATOR(pg_catalog.>=) ''2026-01-02 00:00:00+00'' AND h.\x5c"at\x5c" OPERATOR(pg_catalog.<) ''2026-01-03 00:00:00+00'' OR h.\x5c"at\x5c" IS NULL AND h.\x5c"at\x5c" IS NOT NULL)","(NOT (h.\x5c"at\x5c" OPERATOR(pg_catalog.>=) ''2026-01-01 00:00:00+00'' AND h.\x5c"at\x5c" OPERATOR(pg_catalog.<) ''2026-01-03 00:00:00+00'') OR h.\x5c"at\x5c" IS NULL OR h.\x5c"at\x5c" IS NULL AND h.\x5c"at\x5c" IS NOT NULL)","TRUE"}'::pg_catalog.text[])[v_probe]);
  END LOOP;
  RETURN COALESCE(v_pins, 'FALSE');
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_detail_many"(
  "p_ids" pg_catalog.int8[],
  "p_tenant" pg_catalog.int4
)
RETURNS SETOF "app"."t"
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT ROWS 100
SET plan_cache_mode = 'force_generic_plan'
SET enable_partition_pruning = 'on'
SET jit = 'off'
SET enable_seqscan = 'off'
SET enable_bitmapscan = 'off'
SET enable_sort = 'off'
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>>
DECLARE
  v_hit record;
  v_row record;
  v_dropped pg_catalog.int4 := "app"."t_row_dropped"('app.t'::pg_catalog.regclass);
  v_select pg_catalog.text;
  v_ids p_ids%TYPE;
  v_left p_ids%TYPE;
  v_wanted pg_catalog.int4 := 65;
BEGIN
  IF pg_catalog.cardinality($1) OPERATOR(pg_catalog.>) 100000 THEN
    RAISE program_limit_exceeded USING
      MESSAGE = pg_catalog.format('a batch holds at most 100000 ids, not %s', pg_catalog.cardinality($1)),
      HINT = 'Split the ids over several calls.';
  END IF;

  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- A lock on no relation is one, so an open transaction cannot go on with outdated plans.
  PERFORM pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_ids := ARRAY(
    SELECT given.id FROM (SELECT DISTINCT pg_catalog.unnest($1) AS id) AS given
    WHERE pg_catalog.num_nulls(given.id) OPERATOR(pg_catalog.=) 0
    ORDER BY 1
  );
  IF pg_catalog.cardinality(v_ids) OPERATOR(pg_catalog.>=) 32 THEN
    -- Where many ids have the same route, its first probes look for them all at once.
    v_left := '{}';
    FOR v_hit IN
      SELECT
        pg_catalog.array_agg(routed.id) AS ids,
        "app"."t_write_pins"(6731047204373244515, (pg_catalog.array_remove(('{1,2,3,2,3,1,3,2,0,3,2,1}'::pg_catalog.int2[])[
          routed.n OPERATOR(pg_catalog.*) 3 OPERATOR(pg_catalog.-) 2:routed.n OPERATOR(pg_catalog.*) 3
        ], '0'))[1:3]) AS pins
      FROM (
        SELECT asked.id, 1 OPERATOR(pg_catalog.+) CASE
          WHEN asked.id::pg_catalog.float8 OPERATOR(pg_catalog.<) '6000.5'
          THEN pg_catalog.width_bucket(asked.id::pg_catalog.float8, '{4999.5,6000.5}'::pg_catalog.float8[])
          ELSE 3 OPERATOR(pg_catalog.+) pg_catalog.width_bucket(pg_catalog.statement_timestamp(), '{}'::pg_catalog.timestamptz[])
        END AS n
        FROM (SELECT pg_catalog.unnest(reader.v_ids) AS id) AS asked
        OFFSET 0
      ) AS routed
      GROUP BY routed.n
      HAVING pg_catalog.count(*) OPERATOR(pg_catalog.>=) 32
    LOOP
      CONTINUE WHEN v_hit.pins IS NULL;
      PERFORM 1 FROM "app"."t" AS h WHERE FALSE;
      FOR v_row IN
        SELECT DISTINCT ON (h."id") h."id" AS id, COALESCE(h.*) AS whole
        FROM "app"."t_gather"(v_hit.ids, $2, v_hit.pins) AS h
        WHERE 'app.t'::pg_catalog.regclass IS NOT NULL
      LOOP
        v_left := pg_catalog.array_append(v_left, v_row.id);
        IF v_dropped OPERATOR(pg_catalog.<>) "app"."t_row_dropped"('app.t'::pg_catalog.regclass) THEN
          -- The later values would move up under the wrong names.
          RAISE datatype_mismatch USING MESSAGE = 'a column of app.t was dropped during this statement', HINT = 'Run the statement again.';
        END IF;
        BEGIN
          RETURN NEXT COALESCE(v_row.whole, "app"."t_row_type"());
        EXCEPTION WHEN datatype_mismatch THEN
          -- Columns were added after the calling statement took its row type, so it gets those that it knows.
          FOREACH v_select IN ARRAY "app"."t_row_prefixes"(v_row.whole) LOOP
            BEGIN
              RETURN QUERY EXECUTE v_select USING v_row.whole;
              v_select := NULL;
              EXIT;
            EXCEPTION WHEN datatype_mismatch THEN
              NULL;
            END;
          END LOOP;
          IF v_select IS NOT NULL THEN
            RAISE;
          END IF;
        END;
      END LOOP;
    END LOOP;
    v_ids := ARRAY(SELECT pg_catalog.unnest(reader.v_ids) EXCEPT SELECT pg_catalog.unnest(reader.v_left) ORDER BY 1);
    v_left := NULL;
  END IF;
  LOOP
    FOR n IN 1 .. pg_catalog.cardinality(v_ids) LOOP
      v_hit := "app"."t_leaf_search"(v_ids[n], $2, v_wanted OPERATOR(pg_catalog.|) CASE WHEN n OPERATOR(pg_catalog.>) 1 THEN 1024 ELSE 0 END);
      IF pg_catalog.num_nulls(v_hit) OPERATOR(pg_catalog.=) 1 THEN
        NULL;
      ELSIF v_hit.stage OPERATOR(pg_catalog.=) 'unknown' THEN
        v_left := pg_catalog.array_append(v_left, v_ids[n]);
      ELSE
        IF v_dropped OPERATOR(pg_catalog.<>) "app"."t_row_dropped"('app.t'::pg_catalog.regclass) THEN
          -- The later values would move up under the wrong names.
          RAISE datatype_mismatch USING MESSAGE = 'a column of app.t was dropped during this statement', HINT = 'Run the statement again.';
        END IF;
        BEGIN
          RETURN NEXT COALESCE(v_hit.h_row, "app"."t_row_type"());
        EXCEPTION WHEN datatype_mismatch THEN
          -- Columns were added after the calling statement took its row type, so it gets those that it knows.
          FOREACH v_select IN ARRAY "app"."t_row_prefixes"(v_hit.h_row) LOOP
            BEGIN
              RETURN QUERY EXECUTE v_select USING v_hit.h_row;
              v_select := NULL;
              EXIT;
            EXCEPTION WHEN datatype_mismatch THEN
              NULL;
            END;
          END LOOP;
          IF v_select IS NOT NULL THEN
            RAISE;
          END IF;
        END;
      END IF;
    END LOOP;
    -- A few ids that are left are searched for in full, one by one. More share one sweep.
    EXIT WHEN (pg_catalog.cardinality(v_left) OPERATOR(pg_catalog.<=) 4 AND v_wanted OPERATOR(pg_catalog.<>) 1) IS NOT TRUE;
    v_ids := v_left;
    v_left := NULL;
    v_wanted := 1;
  END LOOP;
  IF v_left IS NOT NULL THEN
    PERFORM 1 FROM "app"."t" AS h WHERE FALSE;
    FOR v_row IN
      -- Rows cannot be taken back, so none is returned until it is sure that no leaf was emptied under
      -- the snapshot.
      WITH seen AS MATERIALIZED (SELECT COALESCE(h.*) AS whole FROM "app"."t_gather"(v_left, $2, NULL) AS h),
      outdated AS MATERIALIZED (SELECT "app"."t_recheck_outdated"() AS it_is FROM (SELECT pg_catalog.count(*) FROM seen) AS ended)
    
      SELECT DISTINCT ON ((found.whole)."id") found.whole
      FROM (
        SELECT seen.whole FROM seen WHERE NOT (SELECT outdated.it_is FROM outdated)
        UNION ALL
        SELECT COALESCE(h.*) FROM "app"."t_gather_anew"(v_left, $2) AS h WHERE (SELECT outdated.it_is FROM outdated)
      ) AS found
      -- Naming the table has the statement planned again when a column is added.
      WHERE 'app.t'::pg_catalog.regclass IS NOT NULL
    LOOP
      IF v_dropped OPERATOR(pg_catalog.<>) "app"."t_row_dropped"('app.t'::pg_catalog.regclass) THEN
        -- The later values would move up under the wrong names.
        RAISE datatype_mismatch USING MESSAGE = 'a column of app.t was dropped during this statement', HINT = 'Run the statement again.';
      END IF;
      BEGIN
        RETURN NEXT COALESCE(v_row.whole, "app"."t_row_type"());
      EXCEPTION WHEN datatype_mismatch THEN
        -- Columns were added after the calling statement took its row type, so it gets those that it knows.
        FOREACH v_select IN ARRAY "app"."t_row_prefixes"(v_row.whole) LOOP
          BEGIN
            RETURN QUERY EXECUTE v_select USING v_row.whole;
            v_select := NULL;
            EXIT;
          EXCEPTION WHEN datatype_mismatch THEN
            NULL;
          END;
        END LOOP;
        IF v_select IS NOT NULL THEN
          RAISE;
        END IF;
      END;
    END LOOP;
  END IF;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_match"(
  "p_row" "app"."t",
  "p_id" pg_catalog.int8,
  "p_tenant" pg_catalog.int4
)
RETURNS pg_catalog.bool
LANGUAGE sql STABLE SECURITY INVOKER
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
SELECT ($1)."id" OPERATOR(pg_catalog.=) $2 AND ($1)."tenant" OPERATOR(pg_catalog.=) $3
$body$;

CREATE OR REPLACE FUNCTION "app"."t_match_many"(
  "p_row" "app"."t",
  "p_ids" pg_catalog.int8[],
  "p_tenant" pg_catalog.int4
)
RETURNS pg_catalog.bool
LANGUAGE sql STABLE SECURITY INVOKER
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
-- Beside the statement's own = ANY, an index scan would try each pair of ids. An OR it cannot use,
-- though a bitmap scan can. And the planner compares no pairs for a clause that is not immutable.
SELECT (($1)."id" OPERATOR(pg_catalog.=) ANY($2) AND ($1)."tenant" OPERATOR(pg_catalog.=) $3 OR ($1)."id" IS NULL AND ($1)."id" IS NOT NULL AND pg_catalog.now() IS NULL)
$body$;

CREATE OR REPLACE FUNCTION "app"."t_orm_cast"(
  "p_value" pg_catalog.anycompatible,
  "p_like" pg_catalog.anyelement
)
RETURNS pg_catalog.anyelement
LANGUAGE plpgsql IMMUTABLE SECURITY INVOKER
SET array_nulls = 'on'
SET DateStyle = 'ISO'
SET extra_float_digits = '1'
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
BEGIN
  $0 := $1;
  RETURN $0;
EXCEPTION WHEN data_exception THEN
  RETURN NULL;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_orm_fits"(
  "p_row" pg_catalog.anyelement,
  "p_values" pg_catalog.anycompatiblearray,
  "p_columns" pg_catalog.text[]
)
RETURNS pg_catalog.bool
LANGUAGE plpgsql IMMUTABLE SECURITY INVOKER
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- An ORM goes by what it saw up to half a minute ago, and perhaps under another search_path.
BEGIN
  IF pg_catalog.pg_typeof($1) OPERATOR(pg_catalog.=) pg_catalog.to_regtype('"app"."t"')
    AND $3 OPERATOR(pg_catalog.=) '{"id","tenant"}'::pg_catalog.text[]
    AND pg_catalog.pg_typeof($2[1]) OPERATOR(pg_catalog.=) ANY(E'{"\x5c"pg_catalog\x5c".\x5c"int8\x5c"","int2","int4","int8","numeric"}'::pg_catalog.regtype[])
  THEN
    -- This fails if the table has been made anew, or if a key has another name.
    PERFORM "app"."t_row_prefixes"(h.*)
    FROM "app"."t" AS h WHERE FALSE;
    RETURN TRUE;
  END IF;
  RETURN FALSE;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name OR feature_not_supported THEN
  RETURN FALSE;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_orm_match"(
  "p_row" pg_catalog.anyelement,
  "p_values" pg_catalog.anycompatiblearray,
  "p_columns" pg_catalog.text[],
  "p_scope" pg_catalog.text[]
)
RETURNS pg_catalog.bool
LANGUAGE sql STABLE SECURITY INVOKER
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
SELECT TRUE
$body$;

CREATE OR REPLACE FUNCTION "app"."t_every_row"(
  "p_id" pg_catalog.int8,
  "p_tenant" pg_catalog.int4
)
RETURNS SETOF "app"."t"
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT ROWS 10
SET plan_cache_mode = 'force_generic_plan'
SET enable_partition_pruning = 'on'
SET jit = 'off'
SET enable_seqscan = 'off'
SET enable_bitmapscan = 'off'
SET enable_sort = 'off'
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>>
DECLARE
  v_hit record;
  v_row record;
  v_dropped pg_catalog.int4 := "app"."t_row_dropped"('app.t'::pg_catalog.regclass);
  v_select pg_catalog.text;
  v_left pg_catalog.bool;
BEGIN
  v_hit := "app"."t_leaf_search"($1, $2, 177);
  IF pg_catalog.num_nulls(v_hit) OPERATOR(pg_catalog.=) 1 THEN
    NULL;
  ELSIF v_hit.stage OPERATOR(pg_catalog.<>) 'found' THEN
    v_left := TRUE;
  ELSIF v_hit.h_rows IS NULL THEN
    -- They are too many to hold, or two probes have met in a leaf.
    PERFORM 1 FROM "app"."t" AS h WHERE FALSE;
    FOR v_row IN
      -- Rows cannot be taken back, so none is returned until it is sure that no leaf was emptied under
      -- the snapshot.
      WITH seen AS MATERIALIZED (SELECT COALESCE(h.*) AS whole FROM "app"."t_gather"(ARRAY[$1], $2, "app"."t_write_pins"(v_hit.numbering, v_hit.hits)) AS h),
      outdated AS MATERIALIZED (SELECT "app"."t_recheck_outdated"() AS it_is FROM (SELECT pg_catalog.count(*) FROM seen) AS ended)
    
      SELECT found.whole
      FROM (
        SELECT seen.whole FROM seen WHERE NOT (SELECT outdated.it_is FROM outdated)
        UNION ALL
        SELECT COALESCE(h.*) FROM "app"."t_gather_anew"(ARRAY[$1], $2) AS h WHERE (SELECT outdated.it_is FROM outdated)
      ) AS found
      -- Naming the table has the statement planned again when a column is added.
      WHERE 'app.t'::pg_catalog.regclass IS NOT NULL
    LOOP
      IF v_dropped OPERATOR(pg_catalog.<>) "app"."t_row_dropped"('app.t'::pg_catalog.regclass) THEN
        -- The later values would move up under the wrong names.
        RAISE datatype_mismatch USING MESSAGE = 'a column of app.t was dropped during this statement', HINT = 'Run the statement again.';
      END IF;
      BEGIN
        RETURN NEXT COALESCE(v_row.whole, "app"."t_row_type"());
      EXCEPTION WHEN datatype_mismatch THEN
        -- Columns were added after the calling statement took its row type, so it gets those that it knows.
        FOREACH v_select IN ARRAY "app"."t_row_prefixes"(v_row.whole) LOOP
          BEGIN
            RETURN QUERY EXECUTE v_select USING v_row.whole;
            v_select := NULL;
            EXIT;
          EXCEPTION WHEN datatype_mismatch THEN
            NULL;
          END;
        END LOOP;
        IF v_select IS NOT NULL THEN
          RAISE;
        END IF;
      END;
    END LOOP;
  ELSE
    FOR m IN 1 .. pg_catalog.cardinality(v_hit.h_rows) LOOP
      IF v_dropped OPERATOR(pg_catalog.<>) "app"."t_row_dropped"('app.t'::pg_catalog.regclass) THEN
        -- The later values would move up under the wrong names.
        RAISE datatype_mismatch USING MESSAGE = 'a column of app.t was dropped during this statement', HINT = 'Run the statement again.';
      END IF;
      BEGIN
        RETURN NEXT COALESCE(v_hit.h_rows[m], "app"."t_row_type"());
      EXCEPTION WHEN datatype_mismatch THEN
        -- Columns were added after the calling statement took its row type, so it gets those that it knows.
        FOREACH v_select IN ARRAY "app"."t_row_prefixes"(v_hit.h_rows[m]) LOOP
          BEGIN
            RETURN QUERY EXECUTE v_select USING v_hit.h_rows[m];
            v_select := NULL;
            EXIT;
          EXCEPTION WHEN datatype_mismatch THEN
            NULL;
          END;
        END LOOP;
        IF v_select IS NOT NULL THEN
          RAISE;
        END IF;
      END;
    END LOOP;
  END IF;
  IF v_left IS NOT NULL THEN
    PERFORM 1 FROM "app"."t" AS h WHERE FALSE;
    FOR v_row IN
      -- Rows cannot be taken back, so none is returned until it is sure that no leaf was emptied under
      -- the snapshot.
      WITH seen AS MATERIALIZED (SELECT COALESCE(h.*) AS whole FROM "app"."t_gather"(ARRAY[$1], $2, NULL) AS h),
      outdated AS MATERIALIZED (SELECT "app"."t_recheck_outdated"() AS it_is FROM (SELECT pg_catalog.count(*) FROM seen) AS ended)
    
      SELECT found.whole
      FROM (
        SELECT seen.whole FROM seen WHERE NOT (SELECT outdated.it_is FROM outdated)
        UNION ALL
        SELECT COALESCE(h.*) FROM "app"."t_gather_anew"(ARRAY[$1], $2) AS h WHERE (SELECT outdated.it_is FROM outdated)
      ) AS found
      -- Naming the table has the statement planned again when a column is added.
      WHERE 'app.t'::pg_catalog.regclass IS NOT NULL
    LOOP
      IF v_dropped OPERATOR(pg_catalog.<>) "app"."t_row_dropped"('app.t'::pg_catalog.regclass) THEN
        -- The later values would move up under the wrong names.
        RAISE datatype_mismatch USING MESSAGE = 'a column of app.t was dropped during this statement', HINT = 'Run the statement again.';
      END IF;
      BEGIN
        RETURN NEXT COALESCE(v_row.whole, "app"."t_row_type"());
      EXCEPTION WHEN datatype_mismatch THEN
        -- Columns were added after the calling statement took its row type, so it gets those that it knows.
        FOREACH v_select IN ARRAY "app"."t_row_prefixes"(v_row.whole) LOOP
          BEGIN
            RETURN QUERY EXECUTE v_select USING v_row.whole;
            v_select := NULL;
            EXIT;
          EXCEPTION WHEN datatype_mismatch THEN
            NULL;
          END;
        END LOOP;
        IF v_select IS NOT NULL THEN
          RAISE;
        END IF;
      END;
    END LOOP;
  END IF;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_orm_rows"(
  "p_row" pg_catalog.anyelement,
  "p_values" pg_catalog.anycompatiblearray,
  "p_columns" pg_catalog.text[],
  "p_scope" pg_catalog.text[]
)
RETURNS SETOF pg_catalog.anyelement
LANGUAGE plpgsql STABLE SECURITY INVOKER ROWS 1
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
BEGIN
  IF pg_catalog.num_nulls($2[1]) OPERATOR(pg_catalog.>) 0 OR pg_catalog.array_position($4, NULL) IS NOT NULL THEN
    RETURN;
  END IF;
  IF "app"."t_orm_fits"($1, $2, $3) THEN
    -- The call ends before its first row is returned. Naming the table has it planned again when a
    -- column is added.
    BEGIN
      RETURN QUERY SELECT h.* FROM "app"."t_every_row"("app"."t_orm_cast"($2[1], NULL::pg_catalog.int8), "app"."t_orm_cast"($4[1], NULL::pg_catalog.int4)) AS h
      WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
      IF FOUND OR pg_catalog.num_nulls("app"."t_orm_cast"($2[1], NULL::pg_catalog.int8), "app"."t_orm_cast"($4[1], NULL::pg_catalog.int4)) OPERATOR(pg_catalog.=) 0 THEN
        RETURN;
      END IF;
    EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name OR feature_not_supported THEN
      NULL;
    END;
  END IF;
  RETURN QUERY EXECUTE pg_catalog.format('SELECT h.* FROM %s AS h WHERE h.%I = $1', pg_catalog.pg_typeof($1), $3[1]) USING $2[1];
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_probes_1"(
  "p_id" pg_catalog.int8,
  "p_tenant" pg_catalog.int4,
  "p_wanted" pg_catalog.int4,
  "p_probe" pg_catalog.int2,
  "p_probes" pg_catalog.int4,
  "p_numbering" pg_catalog.int8
)
RETURNS pg_catalog.record
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- A probe is the parent query with a leaf's bounds, so the planner prunes to that leaf. The arm
-- that is never true keeps it from taking an index on the key for the one on the id.
DECLARE
  v_hit record;
BEGIN
  IF $6 OPERATOR(pg_catalog.<>) 6731047204373244515 THEN
    SELECT 'renumbered'::pg_catalog.text AS stage INTO v_hit;
    RETURN v_hit;
  END IF;
  IF $4 OPERATOR(pg_catalog.<) 3 THEN
    IF $4 OPERATOR(pg_catalog.<) 2 THEN
      -- probe 1, leaves: "app"."jan_1"
      SELECT 'likely'::pg_catalog.text AS stage, $5 AS probes, h.tableoid::pg_catalog.regclass AS leaf,
        CASE WHEN ($3 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN COALESCE(h.*) END AS h_row, h."id" AS h1, h."at" AS h2
      INTO v_hit
      FROM "app"."t" AS h
      WHERE h."id" OPERATOR(pg_catalog.>=) $1 AND h."id" OPERATOR(pg_catalog.<=) $1
        AND h."tenant" OPERATOR(pg_catalog.=) $2
        AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00'
          OR h."at" IS NULL AND h."at" IS NOT NULL)
      ORDER BY h."id" LIMIT 1 OFFSET (($3 OPERATOR(pg_catalog.&) 2048) OPERATOR(pg_catalog.>) 0)::pg_catalog.int4;
    ELSE
      -- probe 2, leaves: "app"."jan_2"
      SELECT 'likely'::pg_catalog.text AS stage, $5 AS probes, h.tableoid::pg_catalog.regclass AS leaf,
        CASE WHEN ($3 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN COALESCE(h.*) END AS h_row, h."id" AS h1, h."at" AS h2
      INTO v_hit
      FROM "app"."t" AS h
      WHERE h."id" OPERATOR(pg_catalog.>=) $1 AND h."id" OPERATOR(pg_catalog.<=) $1
        AND h."tenant" OPERATOR(pg_catalog.=) $2
        AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-02 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-03 00:00:00+00'
          OR h."at" IS NULL AND h."at" IS NOT NULL)
      ORDER BY h."id" LIMIT 1 OFFSET (($3 OPERATOR(pg_catalog.&) 2048) OPERATOR(pg_catalog.>) 0)::pg_catalog.int4;
    END IF;
  ELSIF $4 OPERATOR(pg_catalog.<) 4 THEN
    -- remainder 3
    SELECT 'remainder'::pg_catalog.text AS stage, $5 AS probes, h.tableoid::pg_catalog.regclass AS leaf,
      CASE WHEN ($3 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN COALESCE(h.*) END AS h_row, h."id" AS h1, h."at" AS h2
    INTO v_hit
    FROM "app"."t" AS h
    WHERE h."id" OPERATOR(pg_catalog.>=) $1 AND h."id" OPERATOR(pg_catalog.<=) $1
      AND h."tenant" OPERATOR(pg_catalog.=) $2
      AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-03 00:00:00+00') OR h."at" IS NULL
        OR h."at" IS NULL AND h."at" IS NOT NULL)
    ORDER BY h."id" LIMIT 1 OFFSET (($3 OPERATOR(pg_catalog.&) 2048) OPERATOR(pg_catalog.>) 0)::pg_catalog.int4;
  ELSE
    -- sweep 4
    SELECT 'sweep'::pg_catalog.text AS stage, $5 AS probes, h.tableoid::pg_catalog.regclass AS leaf,
      CASE WHEN ($3 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN COALESCE(h.*) END AS h_row, h."id" AS h1, h."at" AS h2
    INTO v_hit
    FROM "app"."t" AS h
    WHERE h."id" OPERATOR(pg_catalog.=) $1
      AND h."tenant" OPERATOR(pg_catalog.=) $2
    LIMIT 1;
  END IF;
  IF FOUND THEN
    RETURN v_hit;
  END IF;
  RETURN NULL;
END
$body$;

-- Stamp each function, and give one that was dropped its owner and grants again.
FOR v_found IN
  SELECT
    p.oid::regprocedure AS signature,
    p.proname = ANY('{"t_list_snapshot","t_recheck_catalog","t_recheck_committed","t_recheck_outdated","t_new_branches","t_row_type","t_row_dropped","t_row_prefixes","t_search_plain","t_search_anew","t_leaf_search","t_gather","t_gather_anew","t_write_pins","t_orm_cast","t_orm_fits","t_orm_match","t_every_row","t_orm_rows","t_probes_1"}') AS is_helper,
    -- One comment also lists the leaves, so that status can say which have come and gone.
    CASE WHEN p.proname = 't_list_snapshot' THEN '{"leaves": ["app.jan_1", "app.jan_2"]}' ELSE '{}' END::jsonb AS leaf_list,
    -- The same one says when they were published. Nothing but a report reads that.
    CASE WHEN p.proname = 't_list_snapshot' THEN jsonb_build_object(
      'published_at', to_char(timezone('UTC', statement_timestamp()), 'YYYY-MM-DD"T"HH24:MI:SS"Z"')
    ) ELSE '{}' END AS published,
    encode(sha256(convert_to(
        concat_ws('|', p.prosrc, p.provolatile, p.prosecdef, p.proisstrict, p.proparallel, p.proconfig),
        'UTF8'
    )), 'hex') AS digest,
    coalesce(p.proacl, acldefault('f', p.proowner)) AS default_grants,
    coalesce(dropped.proacl, acldefault('f', dropped.proowner)) AS old_grants,
    dropped.proowner::regrole AS old_owner
  FROM pg_proc AS p
  LEFT JOIN unnest(v_dropped) AS dropped ON p.proname = dropped.proname
  WHERE p.pronamespace = quote_ident('app')::regnamespace
    AND v_stamp -> 'functions' @> to_jsonb(p.proname)
LOOP
  EXECUTE format(
    'COMMENT ON FUNCTION %s IS %L',
    v_found.signature, 'leafprobe ' || (v_stamp || v_found.leaf_list || v_found.published || jsonb_build_object('digest', v_found.digest))::text
  );
  IF v_found.old_owner IS NOT NULL THEN
    FOR v_grant IN SELECT * FROM aclexplode(v_found.default_grants) LOOP
      EXECUTE format(
        'REVOKE ALL ON FUNCTION %s FROM %s',
        v_found.signature, coalesce(nullif(v_grant.grantee, 0)::regrole::text, 'PUBLIC')
      );
    END LOOP;
    EXECUTE format('ALTER FUNCTION %s OWNER TO %s', v_found.signature, v_found.old_owner);
    FOR v_grant IN SELECT * FROM aclexplode(nullif(v_found.old_grants, '{}')) LOOP
      EXECUTE format(
        'GRANT EXECUTE ON FUNCTION %s TO %s %s',
        v_found.signature, coalesce(nullif(v_grant.grantee, 0)::regrole::text, 'PUBLIC'),
        CASE WHEN v_grant.is_grantable THEN 'WITH GRANT OPTION' END
      );
    END LOOP;
  END IF;
  -- Whoever may call a reader must be able to call its helper, which has only its caller's rights.
  IF v_found.is_helper THEN
    EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', v_found.signature);
  END IF;
END LOOP;

DECLARE
  v_patience text := current_setting('lock_timeout');
  v_steps text;
BEGIN
  SELECT concat(
    (SELECT string_agg(format('LOCK TABLE ONLY %2$s; DROP TRIGGER %1$I ON %2$s;', t.tgname, t.tgrelid::regclass), '') FROM pg_trigger AS t WHERE t.tgfoid = p.oid AND t.tgparentid = 0),
    (SELECT format('DROP TABLE %s;', c.oid::regclass) FROM pg_class AS c WHERE c.relnamespace = p.pronamespace AND c.relname = p.proname AND c.relkind = 'r' AND ARRAY(SELECT a.attname FROM pg_attribute AS a WHERE a.attrelid = c.oid AND a.attnum BETWEEN 1 AND 3 ORDER BY a.attnum) = '{held,witness,writer}'),
    (
      SELECT format('DROP MATERIALIZED VIEW %s;', c.oid::regclass) FROM pg_class AS c INNER JOIN pg_attribute AS a ON c.oid = a.attrelid
      WHERE c.relnamespace = p.pronamespace AND c.relname = left(p.proname, -5) || 'salt' AND a.attname = 'arbiter_salt'
    ),
    'DROP FUNCTION ', p.oid::regprocedure
  ) INTO v_steps
  FROM pg_proc AS p
  WHERE p.oid = to_regprocedure('app.t_unique_check()')
    AND (starts_with(ltrim(p.prosrc, E'\r\n'), '-- Published by leafprobe.') OR starts_with(obj_description(p.oid, 'pg_proc'), 'leafprobe {'));
  IF FOUND THEN
    FOR v_turn IN 1 .. 40 LOOP
      BEGIN
        PERFORM set_config('lock_timeout', (500 * extract(EPOCH FROM current_setting('deadlock_timeout')::interval) + 1)::int8::text, TRUE);
        EXECUTE v_steps;
        EXIT;
      EXCEPTION WHEN lock_not_available THEN
        IF v_turn = 40 THEN
          RAISE;
        END IF;
      END;
      PERFORM pg_sleep(0.25);
    END LOOP;
    PERFORM set_config('lock_timeout', v_patience, TRUE);

  END IF;
END;
PERFORM set_config('search_path', v_search_path, TRUE);
END
$install$;
