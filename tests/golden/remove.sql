-- leafprobe: remove the functions and seals with the prefix "t"
DO $remove$
DECLARE
  v_search_path pg_catalog.text := pg_catalog.current_setting('search_path');
  v_lock_timeout pg_catalog.text := pg_catalog.current_setting('lock_timeout');
  v_deadline pg_catalog.timestamptz;
  v_turn pg_catalog.interval;
  v_turn_ends pg_catalog.timestamptz;
  v_schema pg_catalog.oid;
  v_found record;
  v_stamp pg_catalog.jsonb;
  v_table pg_catalog.text;
  v_names pg_catalog.jsonb;
  v_before pg_catalog.text[];
  v_functions pg_catalog.oid[] := '{}';
  v_locks pg_catalog.text[] := '{}';
  v_triggers pg_catalog.text[];
  v_drops pg_catalog.text[] := '{}';
  v_left pg_catalog.text[];
  v_step pg_catalog.text;
  v_detail pg_catalog.text;
BEGIN
PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', TRUE);

-- Let a publication or a sealer finish. These waits hold up no query.
PERFORM set_config('lock_timeout', coalesce(nullif(v_lock_timeout, '0'), '2min'), TRUE);
PERFORM pg_advisory_xact_lock(7819582346197062723);
PERFORM pg_advisory_xact_lock(1441292014224092889);

-- The entry for "app"."t" with the prefix "t".
v_schema := (SELECT n.oid FROM pg_namespace AS n WHERE n.nspname = 'app');
v_names := to_jsonb('{"t_seal_open","t_seal_probes","t_seal_changes","t_seal_planned","t_seal_doubts","t_list_snapshot","t_recheck_catalog","t_recheck_committed","t_recheck_outdated","t_new_branches","t_row_type","t_row_dropped","t_row_prefixes","t_search_plain","t_search_anew","t_leaf_search","t_lookup","t_provenance","t_detail","t_gather","t_gather_anew","t_write_pins","t_detail_many","t_record","t_list_recheck","t_list","t_rows","t_rows_many","t_match","t_match_many","t_write_find","t_write_check","t_write_own","t_lock","t_update","t_delete","t_delete_many","t_write_taken","t_write_joined","t_claim","t_match_doubt","t_match_planning","t_match_anew","t_match_regions","t_match_plan","t_match_values","t_match_between","t_match_between_more","t_match_discard","t_match_retry","t_match_guard","t_match_within","t_orm_plan","t_orm_within","t_orm_cast","t_orm_fits","t_orm_match","t_every_row","t_orm_rows","t_orm_offer","t_probes_1","t_probes_2","t_probes_3","t_probes_4","t_probes_5","t_probes_6","t_probes_7","t_probes_8","t_probes_9","t_probes_10","t_probes_11","t_probes_12","t_probes_13","t_probes_14","t_probes_15","t_probes_16","t_probes_17","t_probes_18","t_probes_19","t_probes_20","t_probes_21","t_probes_22","t_probes_23","t_probes_24","t_probes_25","t_probes_26","t_probes_27","t_probes_28","t_probes_29","t_probes_30","t_probes_31","t_probes_32","t_lookup_recheck","t_provenance_recheck","t_detail_recheck","t_detail_many_recheck","t_record_recheck","t_rows_recheck","t_rows_many_recheck","t_write_locate_recheck","t_write_locate","t_batch_probes","t_rows_probes","t_seal_tree","t_unique_hold","t_unique_lend","t_unique_ids","t_unique_alone","t_unique_check"}'::text[]);
v_before := v_drops;

-- What has this entry's stamp, in its comment or on the first line of its body.
FOR v_found IN
  SELECT marked.*, object.type, object.identity
  FROM (
    SELECT d.classoid, d.objoid, substring(d.description, '^leafprobe (?:seals )?([{].*[}])$') AS stamp
    FROM pg_description AS d
    WHERE d.objsubid = 0 AND starts_with(d.description, 'leafprobe ')
    UNION
    SELECT p.tableoid, p.oid, substring(p.prosrc, E'^[\r\n]*-- leafprobe seals ([{][^\r\n]*[}])')
    FROM pg_proc AS p
    WHERE p.pronamespace = v_schema
  ) AS marked
  CROSS JOIN LATERAL pg_identify_object(marked.classoid, marked.objoid, 0) AS object
  WHERE marked.stamp IS NOT NULL AND object.schema = quote_ident('app')
LOOP
  BEGIN
    v_stamp := v_found.stamp;
  EXCEPTION WHEN data_exception THEN
    CONTINUE;
  END;
  CONTINUE WHEN (v_stamp #>> '{config,prefix}' = 't' OR v_stamp ->> 'prefix' = 't') IS NOT TRUE;
  v_table := coalesce(v_stamp #>> '{config,name}', v_stamp ->> 'table');
  IF v_table <> 'app.t' AND to_regclass(v_table) IS NOT NULL THEN
    RAISE wrong_object_type USING
      MESSAGE = format('nothing was removed, as the %s %s belongs to %s', v_found.type, v_found.identity, v_table),
      HINT = 'check the table and the prefix that this script was rendered for';
  END IF;
  v_names := v_names || coalesce(v_stamp -> 'functions', '[]');
  v_drops := v_drops || format('DROP %s IF EXISTS %s', v_found.type, v_found.identity);
  IF v_found.classoid = 'pg_proc'::regclass THEN
    v_functions := v_functions || v_found.objoid;
  ELSIF v_found.classoid = 'pg_class'::regclass THEN
    -- This changes nothing, but unlike LOCK it takes any kind of relation.
    v_locks := v_locks || format(
      'ALTER TABLE %s OWNER TO %s', v_found.identity, (SELECT c.relowner::regrole FROM pg_class AS c WHERE c.oid = v_found.objoid)
    );
  END IF;
END LOOP;

-- What has lost its comment: a function is known by its first line, a sequence by its name, a run
-- by the function that it was made from, and the table of an older format by its guards.
v_drops := v_drops || ARRAY(
  SELECT format('DROP function IF EXISTS %s', p.oid::regprocedure)
  FROM pg_proc AS p
  WHERE p.pronamespace = v_schema AND v_names @> to_jsonb(p.proname)
    AND starts_with(ltrim(p.prosrc, E'\r\n'), '-- Published by leafprobe.')
    AND starts_with(obj_description(p.oid, 'pg_proc'), 'leafprobe {"') IS NOT TRUE
  UNION
  SELECT format('DROP table IF EXISTS %s', c.oid::regclass)
  FROM pg_class AS c
  INNER JOIN pg_trigger AS t ON c.oid = t.tgrelid
  WHERE c.relnamespace = v_schema AND c.relname = 't_strays' AND t.tgfoid = ANY(v_functions)
  UNION
  SELECT format('DROP sequence IF EXISTS %s', c.oid::regclass)
  FROM pg_class AS c
  INNER JOIN pg_proc AS p ON c.relnamespace = p.pronamespace
  WHERE p.oid = ANY(v_functions) AND p.proname = 't_seal_reopen' AND c.relnamespace = v_schema AND c.relkind = 'S'
    AND (c.relname = 't_seal_fuse' OR rtrim(c.relname, '0123456789') = 't_seal_marks_')
  UNION
  SELECT unnest(ARRAY[
    format('DROP materialized view IF EXISTS %s', c.oid::regclass),
    format('DROP view IF EXISTS %s.%I', v_schema::regnamespace, 't_seal_gate_' || right(c.relname, 8))
  ])
  FROM pg_proc AS p
  INNER JOIN pg_depend AS d ON p.oid = d.refobjid AND p.tableoid = d.refclassid
  INNER JOIN pg_rewrite AS r ON d.objid = r.oid AND d.classid = r.tableoid
  INNER JOIN pg_class AS c ON r.ev_class = c.oid
  WHERE p.pronamespace = v_schema AND p.proargnames[2:] = '{bucket,prints,slots}' AND p.oid = ANY(v_functions) AND c.relkind = 'm'
);
IF v_drops = v_before THEN
  RAISE NOTICE USING MESSAGE = 'leafprobe has nothing with the prefix t to remove from app.t';
END IF;

-- The triggers go first. Dropping one locks its leaf, and queries lock the table before its leaves.
v_locks := ARRAY(
  SELECT DISTINCT format('LOCK TABLE ONLY %s', pg_partition_root(t.tgrelid))
  FROM pg_trigger AS t
  WHERE t.tgfoid = ANY(v_functions) AND pg_partition_root(t.tgrelid) IS NOT NULL
) || v_locks;
v_triggers := ARRAY(
  SELECT format('DROP TRIGGER IF EXISTS %I ON %s', t.tgname, t.tgrelid::regclass)
  FROM pg_trigger AS t
  WHERE t.tgfoid = ANY(v_functions) AND t.tgparentid = 0
  ORDER BY t.tgrelid
);

-- Queries queue behind these locks, and some take the store before the table. So each attempt
-- gives up before the server would look for a deadlock, and the next starts where it was held up.
v_deadline := clock_timestamp() + coalesce(nullif(v_lock_timeout, '0'), '30s')::interval;
v_turn := current_setting('deadlock_timeout')::interval / 4;
LOOP
  v_turn_ends := least(v_deadline, clock_timestamp() + v_turn);
  BEGIN
    FOREACH v_step IN ARRAY v_locks || v_triggers LOOP
      PERFORM set_config('lock_timeout', greatest(1, 1000 * extract(EPOCH FROM v_turn_ends - clock_timestamp()))::int8::text, TRUE);
      EXECUTE v_step;
    END LOOP;
    EXIT;
  EXCEPTION WHEN lock_not_available THEN
    IF clock_timestamp() + v_turn >= v_deadline THEN
      RAISE lock_not_available USING
        MESSAGE = format('nothing was removed, as another transaction held up %s', v_step),
        HINT = 'run this again, or set lock_timeout to how long it may keep trying';
    END IF;
  END;
  PERFORM pg_sleep_for(v_turn);
  v_locks := v_step || array_remove(v_locks, v_step);
END LOOP;

-- One part may depend on another, so go round for as long as any can be dropped.
PERFORM set_config('lock_timeout', coalesce(nullif(v_lock_timeout, '0'), '5s'), TRUE);
WHILE v_drops <> '{}' LOOP
  v_left := '{}';
  FOREACH v_step IN ARRAY v_drops LOOP
    BEGIN
      EXECUTE v_step;
    EXCEPTION WHEN dependent_objects_still_exist THEN
      GET STACKED DIAGNOSTICS v_detail = PG_EXCEPTION_DETAIL;
      v_left := v_left || v_step;
    END;
  END LOOP;
  IF v_left = v_drops THEN
    RAISE dependent_objects_still_exist USING
      MESSAGE = format('nothing was removed, as %s', v_detail),
      HINT = 'drop or change that first';
  END IF;
  v_drops := v_left;
END LOOP;

PERFORM set_config('lock_timeout', v_lock_timeout, TRUE);
PERFORM set_config('search_path', v_search_path, TRUE);
END
$remove$;
