-- leafprobe: readers for "app"."t"
DO $install$
DECLARE
  v_search_path pg_catalog.text := pg_catalog.current_setting('search_path');
  v_stamp pg_catalog.jsonb := '{"format": 1, "config": {"name": "app.t", "id": "id", "prefix": "t", "skew": "5s", "scope": [], "lookup": [], "provenance": [], "live": null, "list": {"order_by": "at"}, "seal": false, "seal_after": "1h", "unique": true, "write": false}, "facts": {"leaves": 2, "detaching": [], "tree": "18252adf7476eba2a1e308cfc5f3a308", "columns": {"at": "timestamp with time zone", "id": "integer"}, "live_columns": {}, "enum_labels": [], "row_security": false, "rival_index": false}, "functions": ["t_list_snapshot", "t_recheck_catalog", "t_lookup_recheck", "t_lookup", "t_provenance_recheck", "t_provenance", "t_detail_recheck", "t_detail", "t_detail_many_recheck", "t_detail_many", "t_list_recheck", "t_list"], "seals": "", "revision": 7}';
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
        '{"pg_catalog.text"}'::text[]
      ),
      (
        't_recheck_catalog',
        '{"p_table"}'::text[],
        '{"pg_catalog.regclass","pg_catalog.tid[]"}'::text[]
      ),
      (
        't_lookup_recheck',
        '{"p_id","p_changed","location","id","at"}'::text[],
        '{"pg_catalog.int4","pg_catalog.tid[]","pg_catalog.text","pg_catalog.int4","pg_catalog.timestamptz"}'::text[]
      ),
      (
        't_lookup',
        '{"p_id","location","id","at"}'::text[],
        '{"pg_catalog.int4","pg_catalog.text","pg_catalog.int4","pg_catalog.timestamptz"}'::text[]
      ),
      (
        't_provenance_recheck',
        '{"p_id","p_include_live","p_probes","p_changed","location","leaf","stage","probes","born_at"}'::text[],
        '{"pg_catalog.int4","pg_catalog.bool","pg_catalog.int4","pg_catalog.tid[]","pg_catalog.text","pg_catalog.regclass","pg_catalog.text","pg_catalog.int4","pg_catalog.timestamptz"}'::text[]
      ),
      (
        't_provenance',
        '{"p_id","p_include_live","location","leaf","stage","probes","born_at"}'::text[],
        '{"pg_catalog.int4","pg_catalog.bool","pg_catalog.text","pg_catalog.regclass","pg_catalog.text","pg_catalog.int4","pg_catalog.timestamptz"}'::text[]
      ),
      (
        't_detail_recheck',
        '{"p_id","p_changed"}'::text[],
        '{"pg_catalog.int4","pg_catalog.tid[]","app.t"}'::text[]
      ),
      (
        't_detail',
        '{"p_id"}'::text[],
        '{"pg_catalog.int4","app.t"}'::text[]
      ),
      (
        't_detail_many_recheck',
        '{"p_ids","p_changed"}'::text[],
        '{"pg_catalog.int4[]","pg_catalog.tid[]","app.t"}'::text[]
      ),
      (
        't_detail_many',
        '{"p_ids"}'::text[],
        '{"pg_catalog.int4[]","app.t"}'::text[]
      ),
      (
        't_list_recheck',
        '{"p_max_rows","p_after_value","p_after_id","p_changed"}'::text[],
        '{"pg_catalog.int4","pg_catalog.timestamptz","pg_catalog.int4","pg_catalog.tid[]","app.t"}'::text[]
      ),
      (
        't_list',
        '{"p_max_rows","p_after_value","p_after_id"}'::text[],
        '{"pg_catalog.int4","pg_catalog.timestamptz","pg_catalog.int4","app.t"}'::text[]
      )
  ) AS wanted (proname, argument_names, argument_types) ON p.proname = wanted.proname
  WHERE p.pronamespace = quote_ident('app')::regnamespace
    AND p.proname = ANY('{"t_seal_open","t_seal_probes","t_seal_tree","t_seal_changes","t_seal_planned","t_seal_doubts","t_list_snapshot","t_recheck_catalog","t_lookup_recheck","t_lookup","t_provenance_recheck","t_provenance","t_detail_recheck","t_detail","t_detail_many_recheck","t_detail_many","t_record_recheck","t_record","t_list_recheck","t_list","t_recheck_committed","t_recheck_outdated","t_rows_probes","t_write_pins","t_rows_recheck","t_rows","t_rows_many_recheck","t_rows_many","t_write_locate_recheck","t_write_locate","t_batch_probes","t_write_own","t_lock","t_update","t_delete","t_delete_many","t_claim"}')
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
  CONTINUE WHEN v_found.fits;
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

CREATE OR REPLACE FUNCTION "app"."t_lookup_recheck"(
  "p_id" pg_catalog.int4,
  "p_changed" pg_catalog.tid[]
)
RETURNS TABLE (
  "location" pg_catalog.text,
  "id" pg_catalog.int4,
  "at" pg_catalog.timestamptz
)
LANGUAGE plpgsql VOLATILE SECURITY INVOKER STRICT ROWS 1
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>>
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
BEGIN
  -- Being VOLATILE, this takes a new snapshot for each statement, and takes it after the locks.
  -- If these pg_class rows are all still there, the changes to them have not been committed.
  IF pg_catalog.cardinality($2) OPERATOR(pg_catalog.=) (
    SELECT pg_catalog.count(*) FROM pg_catalog.pg_class AS c WHERE c.ctid OPERATOR(pg_catalog.=) ANY($2)
  ) THEN
    RETURN;
  END IF;

  RETURN QUERY
  SELECT 'HISTORY'::pg_catalog.text, h."id", h."at"
  FROM "app"."t" AS h
  WHERE h."id" OPERATOR(pg_catalog.=) $1
  LIMIT 1;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_lookup"(
  "p_id" pg_catalog.int4
)
RETURNS TABLE (
  "location" pg_catalog.text,
  "id" pg_catalog.int4,
  "at" pg_catalog.timestamptz
)
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT ROWS 1
SET plan_cache_mode = 'force_generic_plan'
SET enable_partition_pruning = 'on'
SET jit = 'off'
SET enable_seqscan = 'off'
SET enable_bitmapscan = 'off'
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>>
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_route pg_catalog.int4;
  v_probe pg_catalog.int2;
  v_changed pg_catalog.tid[];
BEGIN
  -- Route by the current leaf first. Each row of the matrix below is a route: the numbers of the
  -- probes to try, the likeliest first, padded with 0. A binary search over constants picks the row.
  v_route := 1 OPERATOR(pg_catalog.+) pg_catalog.width_bucket(pg_catalog.statement_timestamp(), '{}'::pg_catalog.timestamptz[]);
  FOREACH v_probe IN ARRAY ('{{3,2,1}}'::pg_catalog.int2[])[v_route:v_route] LOOP
    -- A probe is the parent query with a leaf's bounds, so the planner prunes to that leaf. The arm
    -- that is never true keeps it from taking an index on the key for the one on the id.
    IF v_probe OPERATOR(pg_catalog.<) 2 THEN
      IF v_probe OPERATOR(pg_catalog.<) 1 THEN
        EXIT;  -- the route has ended
      ELSE
        -- probe 1, leaves: "app"."jan_1"
        RETURN QUERY
        SELECT 'HISTORY'::pg_catalog.text, h."id", h."at"
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) $1
          AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00'
            OR h."at" IS NULL AND h."at" IS NOT NULL)
        LIMIT 1;
      END IF;
    ELSIF v_probe OPERATOR(pg_catalog.<) 3 THEN
      -- probe 2, leaves: "app"."jan_2"
      RETURN QUERY
      SELECT 'HISTORY'::pg_catalog.text, h."id", h."at"
      FROM "app"."t" AS h
      WHERE h."id" OPERATOR(pg_catalog.=) $1
        AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-02 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-03 00:00:00+00'
          OR h."at" IS NULL AND h."at" IS NOT NULL)
      LIMIT 1;
    ELSE
      -- remainder 3
      RETURN QUERY
      SELECT 'HISTORY'::pg_catalog.text, h."id", h."at"
      FROM "app"."t" AS h
      WHERE h."id" OPERATOR(pg_catalog.=) $1
        AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-03 00:00:00+00') OR h."at" IS NULL
          OR h."at" IS NULL AND h."at" IS NOT NULL)
      LIMIT 1;
    END IF;
    IF FOUND THEN
      RETURN;
    END IF;
  END LOOP;

  -- The sweep is the parent query itself, so no mistake above can cost a row.
  -- sweep
  RETURN QUERY
  SELECT 'HISTORY'::pg_catalog.text, h."id", h."at"
  FROM "app"."t" AS h
  WHERE h."id" OPERATOR(pg_catalog.=) $1
  LIMIT 1;
  IF FOUND THEN
    RETURN;
  END IF;

  -- If this transaction has written nothing, and no other has ended since the snapshot, the catalog is as it was.
  IF pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL OR pg_catalog.pg_is_in_recovery() OR pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) (
    SELECT fresh.snapshot FROM "app"."t_list_snapshot"() AS fresh
  ) THEN
    -- The snapshot is older than the locks that were taken above. If a leaf was truncated, rewritten or
    -- replaced in between, the snapshot sees none of its rows. Then look again, under a new one.
    v_changed := "app"."t_recheck_catalog"('app.t'::pg_catalog.regclass);
    IF v_changed IS NOT NULL THEN
      -- Naming the table makes the server expand the * again when a column is added.
      RETURN QUERY SELECT * FROM "app"."t_lookup_recheck"($1, reader.v_changed)
      WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
      IF FOUND THEN
        RETURN;
      END IF;
    END IF;
  END IF;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_provenance_recheck"(
  "p_id" pg_catalog.int4,
  "p_include_live" pg_catalog.bool,
  "p_probes" pg_catalog.int4,
  "p_changed" pg_catalog.tid[]
)
RETURNS TABLE (
  "location" pg_catalog.text,
  "leaf" pg_catalog.regclass,
  "stage" pg_catalog.text,
  "probes" pg_catalog.int4,
  "born_at" pg_catalog.timestamptz
)
LANGUAGE plpgsql VOLATILE SECURITY INVOKER ROWS 1
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>>
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_born_at pg_catalog.timestamptz := NULL::pg_catalog.timestamptz;
BEGIN
  -- Being VOLATILE, this takes a new snapshot for each statement, and takes it after the locks.
  -- If these pg_class rows are all still there, the changes to them have not been committed.
  IF pg_catalog.cardinality($4) OPERATOR(pg_catalog.=) (
    SELECT pg_catalog.count(*) FROM pg_catalog.pg_class AS c WHERE c.ctid OPERATOR(pg_catalog.=) ANY($4)
  ) THEN
    RETURN;
  END IF;

  RETURN QUERY
  SELECT 'HISTORY'::pg_catalog.text, h.tableoid::pg_catalog.regclass, 'sweep'::pg_catalog.text, $3, reader.v_born_at
  FROM "app"."t" AS h
  WHERE h."id" OPERATOR(pg_catalog.=) $1
  LIMIT 1;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_provenance"(
  "p_id" pg_catalog.int4,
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
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>>
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_route pg_catalog.int4;
  v_probe pg_catalog.int2;
  v_changed pg_catalog.tid[];
  v_probes pg_catalog.int4 := 0;
  v_born_at pg_catalog.timestamptz := NULL::pg_catalog.timestamptz;
BEGIN
  IF pg_catalog.num_nulls($1) OPERATOR(pg_catalog.>) 0 THEN
    RETURN;
  END IF;

  -- Route by the current leaf first. Each row of the matrix below is a route: the numbers of the
  -- probes to try, the likeliest first, padded with 0. A binary search over constants picks the row.
  v_route := 1 OPERATOR(pg_catalog.+) pg_catalog.width_bucket(pg_catalog.statement_timestamp(), '{}'::pg_catalog.timestamptz[]);
  FOREACH v_probe IN ARRAY ('{{3,2,1}}'::pg_catalog.int2[])[v_route:v_route] LOOP
    EXIT WHEN v_probe OPERATOR(pg_catalog.=) 0;
    v_probes := v_probes OPERATOR(pg_catalog.+) 1;
    -- A probe is the parent query with a leaf's bounds, so the planner prunes to that leaf. The arm
    -- that is never true keeps it from taking an index on the key for the one on the id.
    IF v_probe OPERATOR(pg_catalog.<) 2 THEN
      IF v_probe OPERATOR(pg_catalog.<) 1 THEN
        EXIT;  -- the route has ended
      ELSE
        -- probe 1, leaves: "app"."jan_1"
        RETURN QUERY
        SELECT 'HISTORY'::pg_catalog.text, h.tableoid::pg_catalog.regclass, 'likely'::pg_catalog.text, reader.v_probes, reader.v_born_at
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) $1
          AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00'
            OR h."at" IS NULL AND h."at" IS NOT NULL)
        LIMIT 1;
      END IF;
    ELSIF v_probe OPERATOR(pg_catalog.<) 3 THEN
      -- probe 2, leaves: "app"."jan_2"
      RETURN QUERY
      SELECT 'HISTORY'::pg_catalog.text, h.tableoid::pg_catalog.regclass, 'likely'::pg_catalog.text, reader.v_probes, reader.v_born_at
      FROM "app"."t" AS h
      WHERE h."id" OPERATOR(pg_catalog.=) $1
        AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-02 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-03 00:00:00+00'
          OR h."at" IS NULL AND h."at" IS NOT NULL)
      LIMIT 1;
    ELSE
      -- remainder 3
      RETURN QUERY
      SELECT 'HISTORY'::pg_catalog.text, h.tableoid::pg_catalog.regclass, 'remainder'::pg_catalog.text, reader.v_probes, reader.v_born_at
      FROM "app"."t" AS h
      WHERE h."id" OPERATOR(pg_catalog.=) $1
        AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-03 00:00:00+00') OR h."at" IS NULL
          OR h."at" IS NULL AND h."at" IS NOT NULL)
      LIMIT 1;
    END IF;
    IF FOUND THEN
      RETURN;
    END IF;
  END LOOP;

  v_probes := v_probes OPERATOR(pg_catalog.+) 1;
  -- The sweep is the parent query itself, so no mistake above can cost a row.
  -- sweep
  RETURN QUERY
  SELECT 'HISTORY'::pg_catalog.text, h.tableoid::pg_catalog.regclass, 'sweep'::pg_catalog.text, reader.v_probes, reader.v_born_at
  FROM "app"."t" AS h
  WHERE h."id" OPERATOR(pg_catalog.=) $1
  LIMIT 1;
  IF FOUND THEN
    RETURN;
  END IF;

  -- If this transaction has written nothing, and no other has ended since the snapshot, the catalog is as it was.
  IF pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL OR pg_catalog.pg_is_in_recovery() OR pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) (
    SELECT fresh.snapshot FROM "app"."t_list_snapshot"() AS fresh
  ) THEN
    -- The snapshot is older than the locks that were taken above. If a leaf was truncated, rewritten or
    -- replaced in between, the snapshot sees none of its rows. Then look again, under a new one.
    v_changed := "app"."t_recheck_catalog"('app.t'::pg_catalog.regclass);
    IF v_changed IS NOT NULL THEN
      -- Naming the table makes the server expand the * again when a column is added.
      RETURN QUERY SELECT * FROM "app"."t_provenance_recheck"($1, $2, reader.v_probes, reader.v_changed)
      WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
      IF FOUND THEN
        RETURN;
      END IF;
    END IF;
  END IF;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_detail_recheck"(
  "p_id" pg_catalog.int4,
  "p_changed" pg_catalog.tid[]
)
RETURNS SETOF "app"."t"
LANGUAGE plpgsql VOLATILE SECURITY INVOKER STRICT ROWS 1
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>>
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
BEGIN
  -- Being VOLATILE, this takes a new snapshot for each statement, and takes it after the locks.
  -- If these pg_class rows are all still there, the changes to them have not been committed.
  IF pg_catalog.cardinality($2) OPERATOR(pg_catalog.=) (
    SELECT pg_catalog.count(*) FROM pg_catalog.pg_class AS c WHERE c.ctid OPERATOR(pg_catalog.=) ANY($2)
  ) THEN
    RETURN;
  END IF;

  RETURN QUERY
  SELECT h.*
  FROM "app"."t" AS h
  WHERE h."id" OPERATOR(pg_catalog.=) $1
  LIMIT 1;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_detail"(
  "p_id" pg_catalog.int4
)
RETURNS SETOF "app"."t"
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT ROWS 1
SET plan_cache_mode = 'force_generic_plan'
SET enable_partition_pruning = 'on'
SET jit = 'off'
SET enable_seqscan = 'off'
SET enable_bitmapscan = 'off'
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>>
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_route pg_catalog.int4;
  v_probe pg_catalog.int2;
  v_changed pg_catalog.tid[];
BEGIN
  -- Route by the current leaf first. Each row of the matrix below is a route: the numbers of the
  -- probes to try, the likeliest first, padded with 0. A binary search over constants picks the row.
  v_route := 1 OPERATOR(pg_catalog.+) pg_catalog.width_bucket(pg_catalog.statement_timestamp(), '{}'::pg_catalog.timestamptz[]);
  FOREACH v_probe IN ARRAY ('{{3,2,1}}'::pg_catalog.int2[])[v_route:v_route] LOOP
    -- A probe is the parent query with a leaf's bounds, so the planner prunes to that leaf. The arm
    -- that is never true keeps it from taking an index on the key for the one on the id.
    IF v_probe OPERATOR(pg_catalog.<) 2 THEN
      IF v_probe OPERATOR(pg_catalog.<) 1 THEN
        EXIT;  -- the route has ended
      ELSE
        -- probe 1, leaves: "app"."jan_1"
        RETURN QUERY
        SELECT h.*
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) $1
          AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00'
            OR h."at" IS NULL AND h."at" IS NOT NULL)
        LIMIT 1;
      END IF;
    ELSIF v_probe OPERATOR(pg_catalog.<) 3 THEN
      -- probe 2, leaves: "app"."jan_2"
      RETURN QUERY
      SELECT h.*
      FROM "app"."t" AS h
      WHERE h."id" OPERATOR(pg_catalog.=) $1
        AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-02 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-03 00:00:00+00'
          OR h."at" IS NULL AND h."at" IS NOT NULL)
      LIMIT 1;
    ELSE
      -- remainder 3
      RETURN QUERY
      SELECT h.*
      FROM "app"."t" AS h
      WHERE h."id" OPERATOR(pg_catalog.=) $1
        AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-03 00:00:00+00') OR h."at" IS NULL
          OR h."at" IS NULL AND h."at" IS NOT NULL)
      LIMIT 1;
    END IF;
    IF FOUND THEN
      RETURN;
    END IF;
  END LOOP;

  -- The sweep is the parent query itself, so no mistake above can cost a row.
  -- sweep
  RETURN QUERY
  SELECT h.*
  FROM "app"."t" AS h
  WHERE h."id" OPERATOR(pg_catalog.=) $1
  LIMIT 1;
  IF FOUND THEN
    RETURN;
  END IF;

  -- If this transaction has written nothing, and no other has ended since the snapshot, the catalog is as it was.
  IF pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL OR pg_catalog.pg_is_in_recovery() OR pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) (
    SELECT fresh.snapshot FROM "app"."t_list_snapshot"() AS fresh
  ) THEN
    -- The snapshot is older than the locks that were taken above. If a leaf was truncated, rewritten or
    -- replaced in between, the snapshot sees none of its rows. Then look again, under a new one.
    v_changed := "app"."t_recheck_catalog"('app.t'::pg_catalog.regclass);
    IF v_changed IS NOT NULL THEN
      -- Naming the table makes the server expand the * again when a column is added.
      RETURN QUERY SELECT * FROM "app"."t_detail_recheck"($1, reader.v_changed)
      WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
      IF FOUND THEN
        RETURN;
      END IF;
    END IF;
  END IF;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_detail_many_recheck"(
  "p_ids" pg_catalog.int4[],
  "p_changed" pg_catalog.tid[]
)
RETURNS SETOF "app"."t"
LANGUAGE plpgsql VOLATILE SECURITY INVOKER STRICT ROWS 100
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
BEGIN
  -- Being VOLATILE, this takes a new snapshot for each statement, and takes it after the locks.
  -- If these pg_class rows are all still there, the changes to them have not been committed.
  IF pg_catalog.cardinality($2) OPERATOR(pg_catalog.=) (
    SELECT pg_catalog.count(*) FROM pg_catalog.pg_class AS c WHERE c.ctid OPERATOR(pg_catalog.=) ANY($2)
  ) THEN
    RETURN;
  END IF;

  RETURN QUERY
  SELECT DISTINCT ON (h."id") h.*
  FROM "app"."t" AS h
  WHERE h."id" OPERATOR(pg_catalog.=) ANY($1);
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_detail_many"(
  "p_ids" pg_catalog.int4[]
)
RETURNS SETOF "app"."t"
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT ROWS 100
SET plan_cache_mode = 'force_generic_plan'
SET enable_partition_pruning = 'on'
SET jit = 'off'
SET enable_seqscan = 'off'
SET enable_bitmapscan = 'off'
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>>
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_route pg_catalog.int4;
  v_probe pg_catalog.int2;
  v_cursor pg_catalog.refcursor;
  v_ids p_ids%TYPE;
  v_left p_ids%TYPE := '{}';
  v_found p_ids%TYPE;
  v_row record;
  v_changed pg_catalog.tid[];
BEGIN
  IF pg_catalog.cardinality($1) OPERATOR(pg_catalog.>) 100000 THEN
    RAISE program_limit_exceeded USING
      MESSAGE = pg_catalog.format('a batch holds at most 100000 ids, not %s', pg_catalog.cardinality($1)),
      HINT = 'Split the ids over several calls.';
  END IF;

  -- Route by the current leaf first. Each row of the matrix below is a route: the numbers of the
  -- probes to try, the likeliest first, padded with 0. A binary search over constants picks the row.
  -- Ids with the same route travel together.
  FOR v_route, v_ids IN
    SELECT 1 OPERATOR(pg_catalog.+) pg_catalog.width_bucket(pg_catalog.statement_timestamp(), '{}'::pg_catalog.timestamptz[]), pg_catalog.array_agg(wanted.id)
    FROM (SELECT DISTINCT pg_catalog.unnest($1) AS id) AS wanted
    WHERE pg_catalog.num_nulls(wanted.id) OPERATOR(pg_catalog.=) 0
    GROUP BY 1
  LOOP
    -- Absent ids walk the whole of each route, so a batch takes only the start of it.
    FOREACH v_probe IN ARRAY ('{{3,2,1}}'::pg_catalog.int2[])[v_route:v_route][1:12] LOOP
      v_found := '{}';
      -- A probe is the parent query with a leaf's bounds, so the planner prunes to that leaf. The arm
      -- that is never true keeps it from taking an index on the key for the one on the id.
      IF v_probe OPERATOR(pg_catalog.<) 2 THEN
        IF v_probe OPERATOR(pg_catalog.<) 1 THEN
          EXIT;  -- the route has ended
        ELSE
          -- probe 1, leaves: "app"."jan_1"
          OPEN v_cursor FOR
          SELECT DISTINCT ON (h."id") h."id" AS id, COALESCE(h.*) AS whole
          FROM "app"."t" AS h
          WHERE h."id" OPERATOR(pg_catalog.=) ANY(reader.v_ids)
            AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00'
              OR h."at" IS NULL AND h."at" IS NOT NULL);
        END IF;
      ELSIF v_probe OPERATOR(pg_catalog.<) 3 THEN
        -- probe 2, leaves: "app"."jan_2"
        OPEN v_cursor FOR
        SELECT DISTINCT ON (h."id") h."id" AS id, COALESCE(h.*) AS whole
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) ANY(reader.v_ids)
          AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-02 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-03 00:00:00+00'
            OR h."at" IS NULL AND h."at" IS NOT NULL);
      ELSE
        -- remainder 3
        OPEN v_cursor FOR
        SELECT DISTINCT ON (h."id") h."id" AS id, COALESCE(h.*) AS whole
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) ANY(reader.v_ids)
          AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-03 00:00:00+00') OR h."at" IS NULL
            OR h."at" IS NULL AND h."at" IS NOT NULL);
      END IF;
      LOOP
        FETCH v_cursor INTO v_row;
        EXIT WHEN NOT FOUND;
        RETURN NEXT v_row.whole;
        v_found := pg_catalog.array_append(v_found, v_row.id);
      END LOOP;
      CLOSE v_cursor;
      CONTINUE WHEN pg_catalog.cardinality(v_found) OPERATOR(pg_catalog.=) 0;
      v_ids := ARRAY(SELECT pg_catalog.unnest(v_ids) EXCEPT SELECT pg_catalog.unnest(v_found));
      EXIT WHEN pg_catalog.cardinality(v_ids) OPERATOR(pg_catalog.=) 0;
    END LOOP;
    v_left := pg_catalog.array_cat(v_left, v_ids);
  END LOOP;
  IF pg_catalog.cardinality(v_left) OPERATOR(pg_catalog.=) 0 THEN
    RETURN;
  END IF;

  -- The sweep is the parent query itself, so no mistake above can cost a row.
  -- sweep
  v_found := '{}';
  FOR v_row IN
    SELECT DISTINCT ON (h."id") h."id" AS id, COALESCE(h.*) AS whole
    FROM "app"."t" AS h
    WHERE h."id" OPERATOR(pg_catalog.=) ANY(reader.v_left)
  LOOP
    RETURN NEXT v_row.whole;
    v_found := pg_catalog.array_append(v_found, v_row.id);
  END LOOP;
  v_left := ARRAY(SELECT pg_catalog.unnest(v_left) EXCEPT SELECT pg_catalog.unnest(v_found));
  IF pg_catalog.cardinality(v_left) OPERATOR(pg_catalog.=) 0 THEN
    RETURN;
  END IF;

  -- If this transaction has written nothing, and no other has ended since the snapshot, the catalog is as it was.
  IF pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL OR pg_catalog.pg_is_in_recovery() OR pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) (
    SELECT fresh.snapshot FROM "app"."t_list_snapshot"() AS fresh
  ) THEN
    -- The snapshot is older than the locks that were taken above. If a leaf was truncated, rewritten or
    -- replaced in between, the snapshot sees none of its rows. Then look again, under a new one.
    v_changed := "app"."t_recheck_catalog"('app.t'::pg_catalog.regclass);
    IF v_changed IS NOT NULL THEN
      -- Naming the table makes the server expand the * again when a column is added.
      RETURN QUERY SELECT * FROM "app"."t_detail_many_recheck"(reader.v_left, reader.v_changed)
      WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
      IF FOUND THEN
        RETURN;
      END IF;
    END IF;
  END IF;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_list_recheck"(
  "p_max_rows" pg_catalog.int4,
  "p_after_value" pg_catalog.timestamptz,
  "p_after_id" pg_catalog.int4,
  "p_changed" pg_catalog.tid[]
)
RETURNS SETOF "app"."t"
LANGUAGE plpgsql VOLATILE SECURITY INVOKER ROWS 100
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
BEGIN
  -- Being VOLATILE, this takes a new snapshot for each statement, and takes it after the locks.
  -- If these pg_class rows are all still there, the changes to them have not been committed.
  IF pg_catalog.cardinality($4) OPERATOR(pg_catalog.=) (
    SELECT pg_catalog.count(*) FROM pg_catalog.pg_class AS c WHERE c.ctid OPERATOR(pg_catalog.=) ANY($4)
  ) THEN
    RETURN;
  END IF;

  IF pg_catalog.num_nulls($3) OPERATOR(pg_catalog.=) 1 THEN
    RETURN QUERY
    SELECT h.*
    FROM "app"."t" AS h
    WHERE TRUE
    ORDER BY h."at" DESC, h."id" DESC
    LIMIT $1;
  ELSIF pg_catalog.num_nulls($2) OPERATOR(pg_catalog.=) 1 THEN
    RETURN QUERY
    SELECT h.*
    FROM "app"."t" AS h
    WHERE (NOT h."at" IS NULL OR h."id" OPERATOR(pg_catalog.<) $3)
    ORDER BY h."at" DESC, h."id" DESC
    LIMIT $1;
  ELSE
    RETURN QUERY
    SELECT h.*
    FROM "app"."t" AS h
    WHERE h."at" OPERATOR(pg_catalog.<=) $2 AND (h."at" OPERATOR(pg_catalog.<) $2 OR h."id" OPERATOR(pg_catalog.<) $3)
    ORDER BY h."at" DESC, h."id" DESC
    LIMIT $1;
  END IF;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_list"(
  "p_max_rows" pg_catalog.int4,
  "p_after_value" pg_catalog.timestamptz DEFAULT NULL,
  "p_after_id" pg_catalog.int4 DEFAULT NULL
)
RETURNS SETOF "app"."t"
LANGUAGE plpgsql STABLE SECURITY INVOKER ROWS 100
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
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  -- Rows are held back until it is sure that no leaf was emptied under the snapshot.
  v_rows "app"."t"[] := '{}';
  v_row record;
  v_changed pg_catalog.tid[];
  v_value p_after_value%TYPE;
  v_stretch pg_catalog.int4 := 2;
BEGIN
  IF ($1 OPERATOR(pg_catalog.>=) 0 AND $1 OPERATOR(pg_catalog.<=) 10000) IS NOT TRUE THEN
    RAISE invalid_parameter_value USING
      MESSAGE = pg_catalog.format('a page holds 0 to 10000 rows, not %s', COALESCE($1::pg_catalog.text, 'NULL'));
  ELSIF $1 OPERATOR(pg_catalog.=) 0 THEN
    RETURN;
  END IF;

  -- The order column is a partition key. Its values are cut into stretches that meet end to end,
  -- and these are read from the top down until the page is full.
  IF pg_catalog.num_nulls($2, $3) OPERATOR(pg_catalog.>) 0 THEN
    v_rows := pg_catalog.array_cat(v_rows, ARRAY(
      SELECT COALESCE(h.*)
      FROM "app"."t" AS h
      WHERE h."at" IS NULL
        AND (pg_catalog.num_nulls($3) OPERATOR(pg_catalog.=) 1 OR h."id" OPERATOR(pg_catalog.<) $3)
      ORDER BY h."at" DESC, h."id" DESC
      LIMIT ($1 OPERATOR(pg_catalog.-) pg_catalog.cardinality(reader.v_rows))
    ));
    v_rows := pg_catalog.array_cat(v_rows, ARRAY(
      SELECT COALESCE(h.*)
      FROM "app"."t" AS h
      WHERE h."at" OPERATOR(pg_catalog.>=) '2026-01-02 00:00:00+00'
      ORDER BY h."at" DESC, h."id" DESC
      LIMIT ($1 OPERATOR(pg_catalog.-) pg_catalog.cardinality(reader.v_rows))
    ));
  ELSE
    v_value := $2;
    v_rows := pg_catalog.array_cat(v_rows, ARRAY(
      SELECT COALESCE(h.*)
      FROM "app"."t" AS h
      WHERE h."at" OPERATOR(pg_catalog.>=) '2026-01-02 00:00:00+00'
        AND h."at" OPERATOR(pg_catalog.<=) $2 AND (h."at" OPERATOR(pg_catalog.<) $2 OR h."id" OPERATOR(pg_catalog.<) $3)
      ORDER BY h."at" DESC, h."id" DESC
      LIMIT ($1 OPERATOR(pg_catalog.-) pg_catalog.cardinality(reader.v_rows))
    ));
    v_stretch := LEAST(v_stretch, 1 OPERATOR(pg_catalog.+) pg_catalog.width_bucket(
      $2, '{"2026-01-01 00:00:00+00","2026-01-02 00:00:00+00"}'
    ));
  END IF;
  LOOP
    EXIT WHEN v_stretch OPERATOR(pg_catalog.=) 0 OR pg_catalog.cardinality(v_rows) OPERATOR(pg_catalog.=) $1;
    v_stretch := v_stretch OPERATOR(pg_catalog.-) 1;
    IF v_stretch OPERATOR(pg_catalog.<) 1 THEN
      v_rows := pg_catalog.array_cat(v_rows, ARRAY( SELECT COALESCE(h.*) FROM "app"."t" AS h WHERE h."at" OPERATOR(pg_catalog.<) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<=) COALESCE(reader.v_value, '2026-01-01 00:00:00+00') AND (reader.v_value IS NULL OR h."at" OPERATOR(pg_catalog.<) reader.v_value OR h."id" OPERATOR(pg_catalog.<) $3) ORDER BY h."at" DESC, h."id" DESC LIMIT ($1 OPERATOR(pg_catalog.-) pg_catalog.cardinality(reader.v_rows)) ));
    ELSE
      v_rows := pg_catalog.array_cat(v_rows, ARRAY( SELECT COALESCE(h.*) FROM "app"."t" AS h WHERE h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<=) COALESCE(reader.v_value, '2026-01-02 00:00:00+00') AND (reader.v_value IS NULL OR h."at" OPERATOR(pg_catalog.<) reader.v_value OR h."id" OPERATOR(pg_catalog.<) $3) ORDER BY h."at" DESC, h."id" DESC LIMIT ($1 OPERATOR(pg_catalog.-) pg_catalog.cardinality(reader.v_rows)) ));
    END IF;
  END LOOP;

  -- If nothing at all has been committed since the snapshot, the catalog need not be asked.
  IF pg_catalog.pg_is_in_recovery() OR pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) (
    SELECT fresh.snapshot FROM "app"."t_list_snapshot"() AS fresh
  ) THEN
    -- The snapshot is older than the locks that were taken above. If a leaf was truncated, rewritten or
    -- replaced in between, the snapshot sees none of its rows. Then look again, under a new one.
    v_changed := "app"."t_recheck_catalog"('app.t'::pg_catalog.regclass);
    IF v_changed IS NOT NULL THEN
      -- Naming the table makes the server expand the * again when a column is added.
      RETURN QUERY SELECT * FROM "app"."t_list_recheck"($1, $2, $3, reader.v_changed)
      WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
      IF FOUND THEN
        RETURN;
      END IF;
    END IF;
  END IF;
  FOREACH v_row IN ARRAY v_rows LOOP
    RETURN NEXT v_row;
  END LOOP;
END
$body$;

-- Stamp each function, and give one that was dropped its owner and grants again.
FOR v_found IN
  SELECT
    p.oid::regprocedure AS signature,
    p.proname = ANY('{"t_list_snapshot","t_recheck_catalog","t_lookup_recheck","t_provenance_recheck","t_detail_recheck","t_detail_many_recheck","t_list_recheck"}') AS is_helper,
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

PERFORM set_config('search_path', v_search_path, TRUE);
END
$install$;
