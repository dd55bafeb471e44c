-- leafprobe: readers for "app"."t"
DO $install$
DECLARE
  v_search_path pg_catalog.text := pg_catalog.current_setting('search_path');
  v_stamp pg_catalog.jsonb := '{"format": 1, "config": {"name": "app.t", "id": "id", "prefix": "t", "skew": "5s", "scope": [], "lookup": [], "provenance": [], "live": null, "list": null, "seal": false, "seal_after": "1h", "unique": true, "write": true}, "facts": {"leaves": 2, "detaching": [], "tree": "18252adf7476eba2a1e308cfc5f3a308", "columns": {"at": "timestamp with time zone", "id": "integer"}, "live_columns": {}, "enum_labels": [], "row_security": false, "rival_index": false}, "functions": ["t_list_snapshot", "t_recheck_catalog", "t_lookup_recheck", "t_lookup", "t_provenance_recheck", "t_provenance", "t_detail_recheck", "t_detail", "t_detail_many_recheck", "t_detail_many", "t_write_locate_recheck", "t_write_locate", "t_recheck_committed", "t_recheck_outdated", "t_batch_probes", "t_write_pins", "t_write_own", "t_lock", "t_update", "t_delete", "t_delete_many", "t_claim"], "seals": "", "revision": 7}';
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
        't_write_locate_recheck',
        '{"p_id","p_changed","leaf","place","writer","probe","at"}'::text[],
        '{"pg_catalog.int4","pg_catalog.tid[]","pg_catalog.regclass","pg_catalog.tid","pg_catalog.xid","pg_catalog.int2","pg_catalog.timestamptz"}'::text[]
      ),
      (
        't_write_locate',
        '{"p_id","leaf","place","writer","probe","at"}'::text[],
        '{"pg_catalog.int4","pg_catalog.regclass","pg_catalog.tid","pg_catalog.xid","pg_catalog.int2","pg_catalog.timestamptz"}'::text[]
      ),
      (
        't_recheck_committed',
        '{"p_changed"}'::text[],
        '{"pg_catalog.tid[]","pg_catalog.bool"}'::text[]
      ),
      (
        't_recheck_outdated',
        '{}'::text[],
        '{"pg_catalog.bool"}'::text[]
      ),
      (
        't_batch_probes',
        '{"p_ids","probe","ids"}'::text[],
        '{"pg_catalog.int4[]","pg_catalog.int2","pg_catalog.int4"}'::text[]
      ),
      (
        't_write_pins',
        '{"p_numbering","p_probes"}'::text[],
        '{"pg_catalog.int8","pg_catalog.int2[]","pg_catalog.text"}'::text[]
      ),
      (
        't_write_own',
        '{"p_xmin"}'::text[],
        '{"pg_catalog.xid","pg_catalog.bool"}'::text[]
      ),
      (
        't_lock',
        '{"p_id","p_mode","p_wait"}'::text[],
        '{"pg_catalog.int4","pg_catalog.text","pg_catalog.text","app.t"}'::text[]
      ),
      (
        't_update',
        '{"p_id","p_changes"}'::text[],
        '{"pg_catalog.int4","pg_catalog.jsonb","app.t"}'::text[]
      ),
      (
        't_delete',
        '{"p_id"}'::text[],
        '{"pg_catalog.int4","app.t"}'::text[]
      ),
      (
        't_delete_many',
        '{"p_ids"}'::text[],
        '{"pg_catalog.int4[]","app.t"}'::text[]
      ),
      (
        't_claim',
        '{"p_id"}'::text[],
        '{"pg_catalog.int4","pg_catalog.bool"}'::text[]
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

CREATE OR REPLACE FUNCTION "app"."t_write_locate_recheck"(
  "p_id" pg_catalog.int4,
  "p_changed" pg_catalog.tid[]
)
RETURNS TABLE (
  "leaf" pg_catalog.regclass,
  "place" pg_catalog.tid,
  "writer" pg_catalog.xid,
  "probe" pg_catalog.int2,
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
  SELECT h.tableoid::pg_catalog.regclass, h.ctid, h.xmin, 0::pg_catalog.int2, h."at"
  FROM "app"."t" AS h
  WHERE h."id" OPERATOR(pg_catalog.=) $1
  LIMIT 1;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_write_locate"(
  "p_id" pg_catalog.int4
)
RETURNS TABLE (
  "leaf" pg_catalog.regclass,
  "place" pg_catalog.tid,
  "writer" pg_catalog.xid,
  "probe" pg_catalog.int2,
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
        SELECT h.tableoid::pg_catalog.regclass, h.ctid, h.xmin, reader.v_probe, h."at"
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) $1
          AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00'
            OR h."at" IS NULL AND h."at" IS NOT NULL)
        LIMIT 1;
      END IF;
    ELSIF v_probe OPERATOR(pg_catalog.<) 3 THEN
      -- probe 2, leaves: "app"."jan_2"
      RETURN QUERY
      SELECT h.tableoid::pg_catalog.regclass, h.ctid, h.xmin, reader.v_probe, h."at"
      FROM "app"."t" AS h
      WHERE h."id" OPERATOR(pg_catalog.=) $1
        AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-02 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-03 00:00:00+00'
          OR h."at" IS NULL AND h."at" IS NOT NULL)
      LIMIT 1;
    ELSE
      -- remainder 3
      RETURN QUERY
      SELECT h.tableoid::pg_catalog.regclass, h.ctid, h.xmin, reader.v_probe, h."at"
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
  SELECT h.tableoid::pg_catalog.regclass, h.ctid, h.xmin, 0::pg_catalog.int2, h."at"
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
      RETURN QUERY SELECT * FROM "app"."t_write_locate_recheck"($1, reader.v_changed)
      WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
      IF FOUND THEN
        RETURN;
      END IF;
    END IF;
  END IF;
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
  -- If nothing at all has been committed since, the catalog need not be asked.
  IF NOT (pg_catalog.pg_is_in_recovery() OR pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) (
    SELECT fresh.snapshot FROM "app"."t_list_snapshot"() AS fresh
  )) THEN
    RETURN FALSE;
  END IF;
  RETURN "app"."t_recheck_committed"("app"."t_recheck_catalog"('app.t'::pg_catalog.regclass)) IS TRUE;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_batch_probes"(
  "p_ids" pg_catalog.int4[]
)
RETURNS TABLE (
  "probe" pg_catalog.int2,
  "ids" pg_catalog.int4
)
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT ROWS 10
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
          SELECT h."id" AS id
          FROM "app"."t" AS h
          WHERE h."id" OPERATOR(pg_catalog.=) ANY(reader.v_ids)
            AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00'
              OR h."at" IS NULL AND h."at" IS NOT NULL);
        END IF;
      ELSIF v_probe OPERATOR(pg_catalog.<) 3 THEN
        -- probe 2, leaves: "app"."jan_2"
        OPEN v_cursor FOR
        SELECT h."id" AS id
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) ANY(reader.v_ids)
          AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-02 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-03 00:00:00+00'
            OR h."at" IS NULL AND h."at" IS NOT NULL);
      ELSE
        -- remainder 3
        OPEN v_cursor FOR
        SELECT h."id" AS id
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) ANY(reader.v_ids)
          AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-03 00:00:00+00') OR h."at" IS NULL
            OR h."at" IS NULL AND h."at" IS NOT NULL);
      END IF;
      LOOP
        FETCH v_cursor INTO v_row;
        EXIT WHEN NOT FOUND;
        v_found := pg_catalog.array_append(v_found, v_row.id);
      END LOOP;
      CLOSE v_cursor;
      CONTINUE WHEN pg_catalog.cardinality(v_found) OPERATOR(pg_catalog.=) 0;
      RETURN QUERY SELECT reader.v_probe, pg_catalog.cardinality(reader.v_found);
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
    SELECT h."id" AS id
    FROM "app"."t" AS h
    WHERE h."id" OPERATOR(pg_catalog.=) ANY(reader.v_left)
  LOOP
    RETURN QUERY SELECT 0::pg_catalog.int2, 0;
    RETURN;
    v_found := pg_catalog.array_append(v_found, v_row.id);
  END LOOP;
  v_left := ARRAY(SELECT pg_catalog.unnest(v_left) EXCEPT SELECT pg_catalog.unnest(v_found));
  IF pg_catalog.cardinality(v_left) OPERATOR(pg_catalog.=) 0 THEN
    RETURN;
  END IF;

  RETURN QUERY SELECT 0::pg_catalog.int2, 0 WHERE "app"."t_recheck_outdated"();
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
-- the whole table will do: probe 0 is the sweep, and another publication has other numbers.
BEGIN
  IF $1 OPERATOR(pg_catalog.<>) 8039761635349354342 OR 0 OPERATOR(pg_catalog.=) ANY($2) THEN
    RETURN NULL;
  END IF;
  RETURN (
    SELECT COALESCE(pg_catalog.string_agg((E'{"(h.\x5c"at\x5c" OPERATOR(pg_catalog.>=) ''2026-01-01 00:00:00+00'' AND h.\x5c"at\x5c" OPERATOR(pg_catalog.<) ''2026-01-02 00:00:00+00'' OR h.\x5c"at\x5c" IS NULL AND h.\x5c"at\x5c" IS NOT NULL)","(h.\x5c"at\x5c" OPERATOR(pg_catalog.>=) ''2026-01-02 00:00:00+00'' AND h.\x5c"at\x5c" OPERATOR(pg_catalog.<) ''2026-01-03 00:00:00+00'' OR h.\x5c"at\x5c" IS NULL AND h.\x5c"at\x5c" IS NOT NULL)","(NOT (h.\x5c"at\x5c" OPERATOR(pg_catalog.>=) ''2026-01-01 00:00:00+00'' AND h.\x5c"at\x5c" OPERATOR(pg_catalog.<) ''2026-01-03 00:00:00+00'') OR h.\x5c"at\x5c" IS NULL OR h.\x5c"at\x5c" IS NULL AND h.\x5c"at\x5c" IS NOT NULL)"}'::pg_catalog.text[])[wanted.n], ' OR ' ORDER BY wanted.n), 'FALSE')
    FROM (SELECT DISTINCT pg_catalog.unnest($2) AS n) AS wanted
  );
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_write_own"(
  "p_xmin" pg_catalog.xid
)
RETURNS pg_catalog.bool
LANGUAGE plpgsql STABLE SECURITY INVOKER STRICT
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Whether this transaction wrote a row that it can see, and whose xmin is $1.
DECLARE
  v_next pg_catalog.xid8 := pg_catalog.pg_snapshot_xmax(pg_catalog.pg_current_snapshot());
  -- age() is the only way to set an xid beside an xid8.
  v_before pg_catalog.int8 := pg_catalog.age($1)::pg_catalog.int8 OPERATOR(pg_catalog.-) pg_catalog.age(v_next::pg_catalog.xid);
BEGIN
  -- No other transaction's rows are seen while it is in progress, or if it began after the snapshot.
  IF v_before OPERATOR(pg_catalog.<=) 0 THEN
    RETURN TRUE;
  END IF;
  RETURN (pg_catalog.pg_xact_status(
    GREATEST(v_next::pg_catalog.text::pg_catalog.int8 OPERATOR(pg_catalog.-) v_before, 2)::pg_catalog.text::pg_catalog.xid8
  ) OPERATOR(pg_catalog.=) 'in progress') IS TRUE;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_lock"(
  "p_id" pg_catalog.int4,
  "p_mode" pg_catalog.text DEFAULT 'update',
  "p_wait" pg_catalog.text DEFAULT 'wait'
)
RETURNS SETOF "app"."t"
LANGUAGE plpgsql VOLATILE SECURITY INVOKER ROWS 1
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<writer>>
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_head pg_catalog.text;
  v_where pg_catalog.text := ' WHERE h."id" OPERATOR(pg_catalog.=) $1';
  v_tail pg_catalog.text := ' RETURNING h.*';
  v_new "app"."t";
  v_pins pg_catalog.text;
  v_last pg_catalog.text;  -- where the last attempt was made
  v_at record;
  v_mode pg_catalog.text := pg_catalog.lower($2 COLLATE pg_catalog."C");
  v_wait pg_catalog.text := pg_catalog.lower($3 COLLATE pg_catalog."C");
BEGIN
  IF (v_mode OPERATOR(pg_catalog.=) ANY('{update,no key update,share,key share}')) IS NOT TRUE THEN
    RAISE invalid_parameter_value USING
      MESSAGE = pg_catalog.format('%L is not a lock mode', $2),
      HINT = 'Use update, no key update, share or key share.';
  ELSIF (v_wait OPERATOR(pg_catalog.=) ANY('{wait,nowait,skip locked}')) IS NOT TRUE THEN
    RAISE invalid_parameter_value USING
      MESSAGE = pg_catalog.format('%L is not a way to wait for a lock', $3),
      HINT = 'Use wait, nowait or skip locked.';
  END IF;
  v_head := 'SELECT h.* FROM "app"."t" AS h';
  v_tail := pg_catalog.concat(' FOR ', v_mode, ' ', CASE WHEN v_wait OPERATOR(pg_catalog.<>) 'wait' THEN v_wait END);

  FOR v_attempt IN 1 .. 5 LOOP
    -- Finding the row reads system columns, which grants on single columns do not allow.
    EXIT WHEN NOT pg_catalog.has_table_privilege('app.t'::pg_catalog.regclass, 'SELECT');
    SELECT * INTO v_at FROM "app"."t_write_locate"($1);
    IF NOT FOUND THEN
      IF v_last IS NULL THEN
        -- The plain statement checks rights and fires statement triggers also when it finds no row.
        RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, ' AND FALSE', v_tail) USING $1, v_new;
      END IF;
      RETURN;
    ELSIF v_last IS NOT NULL THEN
      -- The last attempt touched nothing. Unless someone else has written the row since, it was kept
      -- back by a policy, by SKIP LOCKED, or by a trigger, which may have written it itself.
      IF v_last OPERATOR(pg_catalog.=) pg_catalog.concat_ws(' ', v_at.leaf::pg_catalog.oid, v_at.place, v_at.writer)
        OR "app"."t_write_own"(v_at.writer)
      THEN
        RETURN;
      END IF;
    END IF;

    -- With the row's key as values, the statement is planned for its leaf alone. The arm that is
    -- never true keeps the planner from taking an index on the key for the one on the id.
    v_pins := pg_catalog.concat(
      ' AND (',
      CASE pg_catalog.num_nulls(v_at."at")
        WHEN 0 THEN 'h."at" OPERATOR(pg_catalog.=) $3'
        ELSE 'h."at" IS NULL'
      END,
      ' OR h."at" IS NULL AND h."at" IS NOT NULL)',
      ''
    );
    RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, v_pins, v_tail)
    USING $1, v_new, v_at."at";
    IF FOUND THEN
      RETURN;
    END IF;
    v_last := pg_catalog.concat_ws(' ', v_at.leaf::pg_catalog.oid, v_at.place, v_at.writer);
  END LOOP;

  -- The plain statement is always right.
  RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, v_tail) USING $1, v_new;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_update"(
  "p_id" pg_catalog.int4,
  "p_changes" pg_catalog.jsonb
)
RETURNS SETOF "app"."t"
LANGUAGE plpgsql VOLATILE SECURITY INVOKER ROWS 1
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<writer>>
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_head pg_catalog.text;
  v_where pg_catalog.text := ' WHERE h."id" OPERATOR(pg_catalog.=) $1';
  v_tail pg_catalog.text := ' RETURNING h.*';
  v_new "app"."t";
  v_pins pg_catalog.text;
  v_last pg_catalog.text;  -- where the last attempt was made
  v_at record;
  v_given record;
BEGIN
  IF (pg_catalog.jsonb_typeof($2) OPERATOR(pg_catalog.=) 'object') IS NOT TRUE THEN
    RAISE invalid_parameter_value USING
      MESSAGE = pg_catalog.format('the changes must be a JSON object, not %s', COALESCE('a JSON ' OPERATOR(pg_catalog.||) pg_catalog.jsonb_typeof($2), 'NULL'));
  ELSIF $2 OPERATOR(pg_catalog.=) '{}' THEN
    RAISE invalid_parameter_value USING MESSAGE = 'the changes are an empty object, so there is nothing to set';
  END IF;
  -- A row of NULLs, made so that no domain checks the columns that stay as they are.
  SELECT NULL INTO v_new WHERE FALSE;
  -- In a plain assignment, jsonb_populate_record would keep the row type that it first saw in this
  -- transaction, and misread the row after an ALTER TABLE.
  SELECT
    pg_catalog.string_agg(pg_catalog.format('%1$I = ($2).%1$I', given.name), ', ') AS assignments,
    pg_catalog.min(given.name) FILTER (WHERE NOT pg_catalog.jsonb_exists(pg_catalog.to_jsonb(writer.v_new), given.name)) AS stranger,
    pg_catalog.jsonb_populate_record(writer.v_new, $2) AS whole
  INTO v_given
  FROM pg_catalog.jsonb_object_keys($2) AS given (name);
  IF v_given.stranger IS NOT NULL THEN
    RAISE undefined_column USING
      MESSAGE = pg_catalog.format('column "%s" of %s does not exist', v_given.stranger, 'app.t');
  END IF;
  v_new := v_given.whole;
  v_head := pg_catalog.concat('UPDATE "app"."t" AS h SET ', v_given.assignments);

  FOR v_attempt IN 1 .. 5 LOOP
    -- Finding the row reads system columns, which grants on single columns do not allow.
    EXIT WHEN NOT pg_catalog.has_table_privilege('app.t'::pg_catalog.regclass, 'SELECT');
    SELECT * INTO v_at FROM "app"."t_write_locate"($1);
    IF NOT FOUND THEN
      IF v_last IS NULL THEN
        -- The plain statement checks rights and fires statement triggers also when it finds no row.
        RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, ' AND FALSE', v_tail) USING $1, v_new;
      END IF;
      RETURN;
    ELSIF v_last IS NOT NULL THEN
      -- The last attempt touched nothing. Unless someone else has written the row since, it was kept
      -- back by a policy, by SKIP LOCKED, or by a trigger, which may have written it itself.
      IF v_last OPERATOR(pg_catalog.=) pg_catalog.concat_ws(' ', v_at.leaf::pg_catalog.oid, v_at.place, v_at.writer)
        OR "app"."t_write_own"(v_at.writer)
      THEN
        RETURN;
      END IF;
    END IF;

    -- With the row's key as values, the statement is planned for its leaf alone. The arm that is
    -- never true keeps the planner from taking an index on the key for the one on the id.
    v_pins := pg_catalog.concat(
      ' AND (',
      CASE pg_catalog.num_nulls(v_at."at")
        WHEN 0 THEN 'h."at" OPERATOR(pg_catalog.=) $3'
        ELSE 'h."at" IS NULL'
      END,
      ' OR h."at" IS NULL AND h."at" IS NOT NULL)',
      ''
    );
    RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, v_pins, v_tail)
    USING $1, v_new, v_at."at";
    IF FOUND THEN
      RETURN;
    END IF;
    v_last := pg_catalog.concat_ws(' ', v_at.leaf::pg_catalog.oid, v_at.place, v_at.writer);
  END LOOP;

  -- The plain statement is always right.
  RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, v_tail) USING $1, v_new;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_delete"(
  "p_id" pg_catalog.int4
)
RETURNS SETOF "app"."t"
LANGUAGE plpgsql VOLATILE SECURITY INVOKER ROWS 1
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<writer>>
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_head pg_catalog.text;
  v_where pg_catalog.text := ' WHERE h."id" OPERATOR(pg_catalog.=) $1';
  v_tail pg_catalog.text := ' RETURNING h.*';
  v_new "app"."t";
  v_pins pg_catalog.text;
  v_last pg_catalog.text;  -- where the last attempt was made
  v_at record;
BEGIN
  v_head := 'DELETE FROM "app"."t" AS h';

  FOR v_attempt IN 1 .. 5 LOOP
    -- Finding the row reads system columns, which grants on single columns do not allow.
    EXIT WHEN NOT pg_catalog.has_table_privilege('app.t'::pg_catalog.regclass, 'SELECT');
    SELECT * INTO v_at FROM "app"."t_write_locate"($1);
    IF NOT FOUND THEN
      IF v_last IS NULL THEN
        -- The plain statement checks rights and fires statement triggers also when it finds no row.
        RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, ' AND FALSE', v_tail) USING $1, v_new;
      END IF;
      RETURN;
    ELSIF v_last IS NOT NULL THEN
      -- The last attempt touched nothing. Unless someone else has written the row since, it was kept
      -- back by a policy, by SKIP LOCKED, or by a trigger, which may have written it itself.
      IF v_last OPERATOR(pg_catalog.=) pg_catalog.concat_ws(' ', v_at.leaf::pg_catalog.oid, v_at.place, v_at.writer)
        OR "app"."t_write_own"(v_at.writer)
      THEN
        RETURN;
      END IF;
    END IF;

    -- With the row's key as values, the statement is planned for its leaf alone. The arm that is
    -- never true keeps the planner from taking an index on the key for the one on the id.
    v_pins := pg_catalog.concat(
      ' AND (',
      CASE pg_catalog.num_nulls(v_at."at")
        WHEN 0 THEN 'h."at" OPERATOR(pg_catalog.=) $3'
        ELSE 'h."at" IS NULL'
      END,
      ' OR h."at" IS NULL AND h."at" IS NOT NULL)',
      ''
    );
    RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, v_pins, v_tail)
    USING $1, v_new, v_at."at";
    IF FOUND THEN
      RETURN;
    END IF;
    v_last := pg_catalog.concat_ws(' ', v_at.leaf::pg_catalog.oid, v_at.place, v_at.writer);
  END LOOP;

  -- The plain statement is always right.
  RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, v_tail) USING $1, v_new;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_delete_many"(
  "p_ids" pg_catalog.int4[]
)
RETURNS SETOF "app"."t"
LANGUAGE plpgsql VOLATILE SECURITY INVOKER ROWS 100
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<writer>>
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_head pg_catalog.text;
  v_where pg_catalog.text := ' WHERE h."id" OPERATOR(pg_catalog.=) ANY($1)';
  v_tail pg_catalog.text := ' RETURNING h.*';
  v_new "app"."t";
  v_pins pg_catalog.text;
  v_last pg_catalog.text;  -- where the last attempt was made
  v_probes pg_catalog.int2[];
  v_located pg_catalog.int8;
  v_touched pg_catalog.int8;
  v_snapshot pg_catalog.text;
  v_outer pg_catalog.text := pg_catalog.current_setting('leafprobe.in_place', TRUE);
  v_in_place pg_catalog.bool;
  v_passed_over pg_catalog.bool;
BEGIN
  IF pg_catalog.cardinality($1) OPERATOR(pg_catalog.>) 100000 THEN
    RAISE program_limit_exceeded USING
      MESSAGE = pg_catalog.format('a batch holds at most 100000 ids, not %s', pg_catalog.cardinality($1)),
      HINT = 'Split the ids over several calls.';
  END IF;
  v_head := 'DELETE FROM "app"."t" AS h';

  FOR v_attempt IN 1 .. 5 LOOP
    -- Finding the rows reads a system column, which grants on single columns do not allow.
    EXIT WHEN NOT pg_catalog.has_table_privilege('app.t'::pg_catalog.regclass, 'SELECT');
    SELECT COALESCE(pg_catalog.array_agg(hit.probe), '{}'), "app"."t_write_pins"(8039761635349354342, COALESCE(pg_catalog.array_agg(hit.probe), '{}')), pg_catalog.sum(hit.ids), pg_catalog.pg_current_snapshot()
    INTO v_probes, v_pins, v_located, v_snapshot
    FROM "app"."t_batch_probes"($1) AS hit;
    EXIT WHEN v_pins IS NULL;
    IF v_pins OPERATOR(pg_catalog.=) v_last THEN
      RETURN;
    END IF;

    -- One statement has to take all the rows. If anything was committed in between, it first makes sure
    -- under its own snapshot that they are still in these leaves, and otherwise touches none.
    PERFORM pg_catalog.set_config('leafprobe.in_place', '', TRUE);
    RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, ' AND (', v_pins, ')', ' AND (SELECT pg_catalog.set_config(''leafprobe.in_place'', ( pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.=) $3 OR (SELECT "app"."t_write_pins"(8039761635349354342, COALESCE(pg_catalog.array_agg(hit.probe), ''{}'')) OPERATOR(pg_catalog.=) $4 AND pg_catalog.sum(hit.ids) OPERATOR(pg_catalog.<=) $5 FROM "app"."t_batch_probes"($1) AS hit) IS TRUE )::pg_catalog.text, TRUE)::pg_catalog.bool)', v_tail)
    USING $1, v_new, v_snapshot, v_pins, v_located;
    GET DIAGNOSTICS v_touched = ROW_COUNT;
    v_in_place := (CASE
      WHEN FOUND OR v_pins OPERATOR(pg_catalog.=) 'FALSE' THEN TRUE
      WHEN pg_catalog.current_setting('leafprobe.in_place') OPERATOR(pg_catalog.<>) '' THEN pg_catalog.current_setting('leafprobe.in_place')::pg_catalog.bool
    END);
    -- This call may come from a trigger, inside another.
    PERFORM pg_catalog.set_config('leafprobe.in_place', v_outer, TRUE);
    -- The planner drops that check where a policy admits no row, or where the leaves have gone. Only
    -- in the second case will the rows now be found elsewhere.
    v_last := CASE WHEN v_in_place IS NULL THEN v_pins END;
    CONTINUE WHEN v_in_place IS NOT TRUE;

    -- If a leaf has grown, a row can leave its probe while the statement waits for it, and be passed over.
    -- One that a trigger has moved was not.
    IF v_touched OPERATOR(pg_catalog.<) v_located AND pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) v_snapshot THEN
      v_where := pg_catalog.concat(v_where, ' AND (', v_pins, ') IS NOT TRUE AND NOT "app"."t_write_own"(h.xmin)');
      SELECT COALESCE("app"."t_write_pins"(8039761635349354342, COALESCE(pg_catalog.array_agg(hit.probe), '{}')), 'TRUE') INTO v_pins
      FROM "app"."t_batch_probes"($1) AS hit
      WHERE hit.probe OPERATOR(pg_catalog.<>) ALL(writer.v_probes);
      EXECUTE pg_catalog.concat('SELECT TRUE FROM "app"."t" AS h', v_where, ' AND (', v_pins, ') LIMIT 1')
      INTO v_passed_over USING $1, v_new;
      EXIT WHEN v_passed_over;
    END IF;
    RETURN;
  END LOOP;

  -- The plain statement is always right.
  RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, v_tail) USING $1, v_new;
END
$body$;

CREATE OR REPLACE FUNCTION "app"."t_claim"(
  "p_id" pg_catalog.int4
)
RETURNS pg_catalog.bool
LANGUAGE plpgsql VOLATILE SECURITY INVOKER
AS $body$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<claim>>
DECLARE
  v_key pg_catalog.int8;
  v_entry pg_catalog.text;
  v_stack pg_catalog.text;
  v_taken pg_catalog.bool;
  v_statement pg_catalog.text := pg_catalog.timestamptz_send(pg_catalog.statement_timestamp());
  -- Two lists that end with the transaction: the keys that it has locked, and the claims that its
  -- latest statement was granted.
  v_held pg_catalog.text := COALESCE(pg_catalog.current_setting('leafprobe.claims', TRUE), '');
  v_granted pg_catalog.text := pg_catalog.current_setting('leafprobe.granted', TRUE);
BEGIN
  IF NOT pg_catalog.starts_with(pg_catalog.current_setting('transaction_isolation'), 'read ') THEN
    RAISE invalid_transaction_state USING
      MESSAGE = pg_catalog.format('a claim cannot be made under %s, whose snapshot could hide the row of a rival', pg_catalog.upper(pg_catalog.current_setting('transaction_isolation'))),
      HINT = 'Claim and insert in a READ COMMITTED transaction.';
  ELSIF pg_catalog.row_security_active('app.t'::pg_catalog.regclass) THEN
    RAISE insufficient_privilege USING
      MESSAGE = 'a claim cannot be made under row-level security, which could hide the row of a rival',
      HINT = 'Claim as a role that sees every row, or put the column that the policy goes by in scope.';
  ELSIF pg_catalog.num_nulls($1) OPERATOR(pg_catalog.>) 0 THEN
    RETURN TRUE;  -- NULLs are distinct, as in a unique index
  END IF;

  -- Equal ids have equal hashes. Should two others share one, they only wait for each other.
  v_key := pg_catalog.hash_record_extended(
    ROW($1),
    'app.t'::pg_catalog.regclass::pg_catalog.oid::pg_catalog.int8
  );
  v_entry := pg_catalog.lpad(pg_catalog.to_hex(v_key), 17);
  IF pg_catalog.strpos(v_held, v_entry) OPERATOR(pg_catalog.=) 0 THEN
    -- Each claim takes a slot in the lock table, which all sessions share.
    IF pg_catalog.octet_length(v_held) OPERATOR(pg_catalog./) 17 OPERATOR(pg_catalog.>=) (
      pg_catalog.current_setting('max_locks_per_transaction')::pg_catalog.int4
      OPERATOR(pg_catalog.*) pg_catalog.current_setting('max_connections')::pg_catalog.int4 OPERATOR(pg_catalog./) 2
    ) THEN
      RAISE program_limit_exceeded USING
        MESSAGE = pg_catalog.format('a transaction holds at most %s claims, which is half the lock table', pg_catalog.octet_length(v_held) OPERATOR(pg_catalog./) 17),
        HINT = 'Commit more often, or raise max_locks_per_transaction.';
    END IF;
    v_held := pg_catalog.set_config('leafprobe.claims', pg_catalog.concat(v_held, v_entry), TRUE);
  END IF;
  PERFORM pg_catalog.pg_advisory_xact_lock(v_key);

  -- Being VOLATILE, this takes a new snapshot here, which shows what the lock's last holder inserted.
  -- Finding the row reads system columns, which grants on single columns do not allow.
  IF pg_catalog.has_table_privilege('app.t'::pg_catalog.regclass, 'SELECT') THEN
    v_taken := EXISTS (SELECT 1 FROM "app"."t_write_locate"($1));
  ELSE
    v_taken := EXISTS (
      SELECT 1 FROM "app"."t" AS h
      WHERE h."id" OPERATOR(pg_catalog.=) $1
    );
  END IF;
  IF v_taken THEN
    RETURN FALSE;
  END IF;

  -- A statement that sorts or joins makes all its claims before it inserts a row, so it is granted
  -- each id only once. The call stack tells apart the statements of one function.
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

-- Stamp each function, and give one that was dropped its owner and grants again.
FOR v_found IN
  SELECT
    p.oid::regprocedure AS signature,
    p.proname = ANY('{"t_list_snapshot","t_recheck_catalog","t_lookup_recheck","t_provenance_recheck","t_detail_recheck","t_detail_many_recheck","t_write_locate_recheck","t_write_locate","t_recheck_committed","t_recheck_outdated","t_batch_probes","t_write_pins","t_write_own"}') AS is_helper,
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
