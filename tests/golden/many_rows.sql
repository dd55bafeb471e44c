CREATE OR REPLACE FUNCTION app.t_delete(p_id integer)
 RETURNS SETOF app.t
 LANGUAGE plpgsql
 ROWS 1
AS $function$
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
  v_probes pg_catalog.int2[];
  v_located pg_catalog.int8;
  v_touched pg_catalog.int8;
  v_snapshot pg_catalog.text;
  v_outer pg_catalog.text := pg_catalog.current_setting('leafprobe.in_place', TRUE);
  v_in_place pg_catalog.bool;
  v_passed_over pg_catalog.bool;
BEGIN
  v_head := 'DELETE FROM "app"."t" AS h';

  FOR v_attempt IN 1 .. 5 LOOP
    -- Finding the rows reads a system column, which grants on single columns do not allow.
    EXIT WHEN NOT pg_catalog.has_table_privilege('app.t'::pg_catalog.regclass, 'SELECT');
    -- If a leaf has grown, a row can leave its probe while the statement waits for it, and be passed
    -- over. Stricter isolation levels raise an error there.
    EXIT WHEN pg_catalog.starts_with(pg_catalog.current_setting('transaction_isolation'), 'read ')
      AND "app"."t_seal_tree"() IS NOT TRUE;
    SELECT COALESCE(pg_catalog.array_agg(hit.probe), '{}'), "app"."t_write_pins"(N, COALESCE(pg_catalog.array_agg(hit.probe), '{}')), 0, pg_catalog.pg_current_snapshot()
    INTO v_probes, v_pins, v_located, v_snapshot
    FROM "app"."t_rows_probes"(ARRAY[$1], N) AS hit;
    EXIT WHEN v_pins IS NULL;
    IF v_pins OPERATOR(pg_catalog.=) v_last THEN
      RETURN;
    END IF;

    -- One statement has to take all the rows. If anything was committed in between, it first makes sure
    -- under its own snapshot that they are still in these leaves, and otherwise touches none.
    PERFORM pg_catalog.set_config('leafprobe.in_place', '', TRUE);
    RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, ' AND (', v_pins, ')', ' AND (SELECT pg_catalog.set_config(''leafprobe.in_place'', ( pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.=) $3 OR (SELECT "app"."t_write_pins"(N, COALESCE(pg_catalog.array_agg(hit.probe), ''{}'')) OPERATOR(pg_catalog.=) $4 AND 0 OPERATOR(pg_catalog.<=) $5 FROM "app"."t_rows_probes"(ARRAY[$1], N) AS hit) IS TRUE )::pg_catalog.text, TRUE)::pg_catalog.bool)', v_tail)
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
    RETURN;
  END LOOP;

  -- The plain statement is always right.
  RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, v_tail) USING $1, v_new;
END
$function$

CREATE OR REPLACE FUNCTION app.t_delete_many(p_ids integer[])
 RETURNS SETOF app.t
 LANGUAGE plpgsql
 ROWS N
AS $function$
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
    -- If a leaf has grown, a row can leave its probe while the statement waits for it, and be passed
    -- over. Stricter isolation levels raise an error there.
    EXIT WHEN pg_catalog.starts_with(pg_catalog.current_setting('transaction_isolation'), 'read ')
      AND "app"."t_seal_tree"() IS NOT TRUE;
    SELECT COALESCE(pg_catalog.array_agg(hit.probe), '{}'), "app"."t_write_pins"(N, COALESCE(pg_catalog.array_agg(hit.probe), '{}')), 0, pg_catalog.pg_current_snapshot()
    INTO v_probes, v_pins, v_located, v_snapshot
    FROM "app"."t_rows_probes"($1, N) AS hit;
    EXIT WHEN v_pins IS NULL;
    IF v_pins OPERATOR(pg_catalog.=) v_last THEN
      RETURN;
    END IF;

    -- One statement has to take all the rows. If anything was committed in between, it first makes sure
    -- under its own snapshot that they are still in these leaves, and otherwise touches none.
    PERFORM pg_catalog.set_config('leafprobe.in_place', '', TRUE);
    RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, ' AND (', v_pins, ')', ' AND (SELECT pg_catalog.set_config(''leafprobe.in_place'', ( pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.=) $3 OR (SELECT "app"."t_write_pins"(N, COALESCE(pg_catalog.array_agg(hit.probe), ''{}'')) OPERATOR(pg_catalog.=) $4 AND 0 OPERATOR(pg_catalog.<=) $5 FROM "app"."t_rows_probes"($1, N) AS hit) IS TRUE )::pg_catalog.text, TRUE)::pg_catalog.bool)', v_tail)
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
    RETURN;
  END LOOP;

  -- The plain statement is always right.
  RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, v_tail) USING $1, v_new;
END
$function$

CREATE OR REPLACE FUNCTION app.t_list_snapshot()
 RETURNS TABLE(snapshot text)
 LANGUAGE plpgsql
 STRICT ROWS 1
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
BEGIN
  RETURN QUERY SELECT pg_catalog.pg_current_snapshot()::pg_catalog.text;
END
$function$

CREATE OR REPLACE FUNCTION app.t_lock(p_id integer, p_mode text DEFAULT 'update'::text, p_wait text DEFAULT 'wait'::text)
 RETURNS SETOF app.t
 LANGUAGE plpgsql
 ROWS 1
AS $function$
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
  v_probes pg_catalog.int2[];
  v_located pg_catalog.int8;
  v_touched pg_catalog.int8;
  v_snapshot pg_catalog.text;
  v_outer pg_catalog.text := pg_catalog.current_setting('leafprobe.in_place', TRUE);
  v_in_place pg_catalog.bool;
  v_passed_over pg_catalog.bool;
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
    -- Finding the rows reads a system column, which grants on single columns do not allow.
    EXIT WHEN NOT pg_catalog.has_table_privilege('app.t'::pg_catalog.regclass, 'SELECT');
    -- If a leaf has grown, a row can leave its probe while the statement waits for it, and be passed
    -- over. Stricter isolation levels raise an error there.
    EXIT WHEN pg_catalog.starts_with(pg_catalog.current_setting('transaction_isolation'), 'read ')
      AND "app"."t_seal_tree"() IS NOT TRUE;
    SELECT COALESCE(pg_catalog.array_agg(hit.probe), '{}'), "app"."t_write_pins"(N, COALESCE(pg_catalog.array_agg(hit.probe), '{}')), 0, pg_catalog.pg_current_snapshot()
    INTO v_probes, v_pins, v_located, v_snapshot
    FROM "app"."t_rows_probes"(ARRAY[$1], N) AS hit;
    EXIT WHEN v_pins IS NULL;
    IF v_pins OPERATOR(pg_catalog.=) v_last THEN
      RETURN;
    END IF;

    -- One statement has to take all the rows. If anything was committed in between, it first makes sure
    -- under its own snapshot that they are still in these leaves, and otherwise touches none.
    PERFORM pg_catalog.set_config('leafprobe.in_place', '', TRUE);
    RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, ' AND (', v_pins, ')', ' AND (SELECT pg_catalog.set_config(''leafprobe.in_place'', ( pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.=) $3 OR (SELECT "app"."t_write_pins"(N, COALESCE(pg_catalog.array_agg(hit.probe), ''{}'')) OPERATOR(pg_catalog.=) $4 AND 0 OPERATOR(pg_catalog.<=) $5 FROM "app"."t_rows_probes"(ARRAY[$1], N) AS hit) IS TRUE )::pg_catalog.text, TRUE)::pg_catalog.bool)', v_tail)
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
    RETURN;
  END LOOP;

  -- The plain statement is always right.
  RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, v_tail) USING $1, v_new;
END
$function$

CREATE OR REPLACE FUNCTION app.t_recheck_catalog(p_table regclass)
 RETURNS tid[]
 LANGUAGE plpgsql
 STABLE STRICT
AS $function$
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
$function$

CREATE OR REPLACE FUNCTION app.t_recheck_committed(p_changed tid[])
 RETURNS boolean
 LANGUAGE plpgsql
 STRICT
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Being VOLATILE, this takes a new snapshot. A pg_class row that it no longer sees has been replaced.
BEGIN
  RETURN pg_catalog.cardinality($1) OPERATOR(pg_catalog.>) (
    SELECT pg_catalog.count(*) FROM pg_catalog.pg_class AS c WHERE c.ctid OPERATOR(pg_catalog.=) ANY($1)
  );
END
$function$

CREATE OR REPLACE FUNCTION app.t_recheck_outdated()
 RETURNS boolean
 LANGUAGE plpgsql
 STABLE STRICT
AS $function$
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
$function$

CREATE OR REPLACE FUNCTION app.t_rows(p_id integer)
 RETURNS SETOF app.t
 LANGUAGE plpgsql
 STABLE STRICT ROWS 10
 SET plan_cache_mode TO 'force_generic_plan'
 SET enable_partition_pruning TO 'on'
 SET jit TO 'off'
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>>
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_probe pg_catalog.int2;
  v_probes pg_catalog.int2[];
  v_leaf pg_catalog.oid;
  v_leaves pg_catalog.oid[] := '{}';
  v_apart pg_catalog.bool;
  v_pins pg_catalog.text;
BEGIN
  -- Rows cannot be taken back, so first find out where they are. That reads a system column, which
  -- grants on single columns do not allow.
  IF pg_catalog.has_table_privilege('app.t'::pg_catalog.regclass, 'SELECT') THEN
    v_probes := '{}';
    v_apart := TRUE;
    FOR v_probe, v_leaf IN SELECT * FROM "app"."t_rows_probes"(ARRAY[$1], N) LOOP
      v_apart := v_apart AND v_leaf OPERATOR(pg_catalog.<>) ALL(v_leaves);
      v_leaves := pg_catalog.array_append(v_leaves, v_leaf);
      v_probes := pg_catalog.array_append(pg_catalog.array_remove(v_probes, v_probe), v_probe);
    END LOOP;
  END IF;
  IF v_apart AND 0 OPERATOR(pg_catalog.<>) ALL(v_probes) THEN
    FOREACH v_probe IN ARRAY v_probes LOOP
      -- A probe is the parent query with a leaf's bounds, so the planner prunes to that leaf. The arm
      -- that is never true keeps it from taking an index on the key for the one on the id.
      IF v_probe OPERATOR(pg_catalog.<) 1 THEN
        EXIT;  -- the route has ended
      ELSIF v_probe OPERATOR(pg_catalog.<) 2 THEN
        -- probe 1, leaves: "app"."jan_1"
        RETURN QUERY
        SELECT h.*
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) $1
          AND h.tableoid OPERATOR(pg_catalog.=) ANY(reader.v_leaves)
          AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00'
            OR h."at" IS NULL AND h."at" IS NOT NULL);
      ELSE
        -- remainder 2, leaves: "app"."later"
        RETURN QUERY
        SELECT h.*
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) $1
          AND h.tableoid OPERATOR(pg_catalog.=) ANY(reader.v_leaves)
          AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00') OR h."at" IS NULL
            OR h."at" IS NULL AND h."at" IS NOT NULL);
      END IF;
    END LOOP;
    RETURN;
  END IF;

  -- Two probes met in one leaf. A table may hold identical rows, so only one statement over all of
  -- them can return each row once.
  v_pins := "app"."t_write_pins"(N, v_probes);
  IF v_pins IS NOT NULL THEN
    RETURN QUERY EXECUTE pg_catalog.concat('SELECT h.* FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) $1', ' AND (', v_pins, ')') USING $1;
    RETURN;
  END IF;

  -- The parent query. Its last condition is tested once, after the locks and before the first row.
  RETURN QUERY
  SELECT h.*
  FROM "app"."t" AS h
  WHERE h."id" OPERATOR(pg_catalog.=) $1
    AND (SELECT NOT "app"."t_recheck_outdated"());
  IF NOT FOUND AND "app"."t_recheck_outdated"() THEN
    -- Naming the table makes the server expand the * again when a column is added.
    RETURN QUERY SELECT * FROM "app"."t_rows_recheck"($1)
    WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
  END IF;
END
$function$

CREATE OR REPLACE FUNCTION app.t_rows_many(p_ids integer[])
 RETURNS SETOF app.t
 LANGUAGE plpgsql
 STABLE STRICT ROWS N
 SET plan_cache_mode TO 'force_generic_plan'
 SET enable_partition_pruning TO 'on'
 SET jit TO 'off'
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<reader>>
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_probe pg_catalog.int2;
  v_probes pg_catalog.int2[];
  v_leaf pg_catalog.oid;
  v_leaves pg_catalog.oid[] := '{}';
  v_apart pg_catalog.bool;
  v_pins pg_catalog.text;
BEGIN
  IF pg_catalog.cardinality($1) OPERATOR(pg_catalog.>) 100000 THEN
    RAISE program_limit_exceeded USING
      MESSAGE = pg_catalog.format('a batch holds at most 100000 ids, not %s', pg_catalog.cardinality($1)),
      HINT = 'Split the ids over several calls.';
  END IF;

  -- Rows cannot be taken back, so first find out where they are. That reads a system column, which
  -- grants on single columns do not allow.
  IF pg_catalog.has_table_privilege('app.t'::pg_catalog.regclass, 'SELECT') THEN
    v_probes := '{}';
    v_apart := TRUE;
    FOR v_probe, v_leaf IN SELECT * FROM "app"."t_rows_probes"($1, N) LOOP
      v_apart := v_apart AND v_leaf OPERATOR(pg_catalog.<>) ALL(v_leaves);
      v_leaves := pg_catalog.array_append(v_leaves, v_leaf);
      v_probes := pg_catalog.array_append(pg_catalog.array_remove(v_probes, v_probe), v_probe);
    END LOOP;
  END IF;
  IF v_apart AND 0 OPERATOR(pg_catalog.<>) ALL(v_probes) THEN
    FOREACH v_probe IN ARRAY v_probes LOOP
      -- A probe is the parent query with a leaf's bounds, so the planner prunes to that leaf. The arm
      -- that is never true keeps it from taking an index on the key for the one on the id.
      IF v_probe OPERATOR(pg_catalog.<) 1 THEN
        EXIT;  -- the route has ended
      ELSIF v_probe OPERATOR(pg_catalog.<) 2 THEN
        -- probe 1, leaves: "app"."jan_1"
        RETURN QUERY
        SELECT h.*
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) ANY($1)
          AND h.tableoid OPERATOR(pg_catalog.=) ANY(reader.v_leaves)
          AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00'
            OR h."at" IS NULL AND h."at" IS NOT NULL);
      ELSE
        -- remainder 2, leaves: "app"."later"
        RETURN QUERY
        SELECT h.*
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) ANY($1)
          AND h.tableoid OPERATOR(pg_catalog.=) ANY(reader.v_leaves)
          AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00') OR h."at" IS NULL
            OR h."at" IS NULL AND h."at" IS NOT NULL);
      END IF;
    END LOOP;
    RETURN;
  END IF;

  -- Two probes met in one leaf. A table may hold identical rows, so only one statement over all of
  -- them can return each row once.
  v_pins := "app"."t_write_pins"(N, v_probes);
  IF v_pins IS NOT NULL THEN
    RETURN QUERY EXECUTE pg_catalog.concat('SELECT h.* FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) ANY($1)', ' AND (', v_pins, ')') USING $1;
    RETURN;
  END IF;

  -- The parent query. Its last condition is tested once, after the locks and before the first row.
  RETURN QUERY
  SELECT h.*
  FROM "app"."t" AS h
  WHERE h."id" OPERATOR(pg_catalog.=) ANY($1)
    AND (SELECT NOT "app"."t_recheck_outdated"());
  IF NOT FOUND AND "app"."t_recheck_outdated"() THEN
    -- Naming the table makes the server expand the * again when a column is added.
    RETURN QUERY SELECT * FROM "app"."t_rows_many_recheck"($1)
    WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
  END IF;
END
$function$

CREATE OR REPLACE FUNCTION app.t_rows_many_recheck(p_ids integer[])
 RETURNS SETOF app.t
 LANGUAGE plpgsql
 STRICT ROWS N
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Being VOLATILE, this takes a new snapshot, and takes it after the locks.
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
BEGIN
  RETURN QUERY
  SELECT h.*
  FROM "app"."t" AS h
  WHERE h."id" OPERATOR(pg_catalog.=) ANY($1);
END
$function$

CREATE OR REPLACE FUNCTION app.t_rows_probes(p_ids integer[], p_numbering bigint)
 RETURNS TABLE(probe smallint, leaf oid)
 LANGUAGE plpgsql
 STABLE STRICT ROWS 10
 SET plan_cache_mode TO 'force_generic_plan'
 SET enable_partition_pruning TO 'on'
 SET jit TO 'off'
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- No hit ends this search, so only seals can shorten it. Probe 0 says that they prove nothing.
<<reader>>
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
  v_probe pg_catalog.int2;
  v_next pg_catalog.int2[];
  v_tried pg_catalog.int2[];
  v_doubted pg_catalog.bool;
  v_failed pg_catalog.bool;
BEGIN
  -- First the probes that the seals name, and then those whose seals are in doubt.
  LOOP
    EXIT WHEN $2 OPERATOR(pg_catalog.<>) N;
    BEGIN
      IF v_tried IS NULL THEN
        v_next := ARRAY(
          SELECT DISTINCT pg_catalog.unnest(COALESCE("app"."t_seal_probes"(N, asked.id, '{}', (SELECT "app"."t_seal_open"(N))), '{0}'))
          FROM (SELECT pg_catalog.unnest($1) AS id) AS asked
          WHERE pg_catalog.num_nulls(asked.id) OPERATOR(pg_catalog.=) 0
        );
      ELSE
        v_next := "app"."t_seal_doubts"(N, v_tried);
        v_doubted := pg_catalog.cardinality(v_next) OPERATOR(pg_catalog.>) 0;
        v_next := pg_catalog.array_remove(v_next, '0');
      END IF;
    EXCEPTION
      -- The store has been removed or changed, or the right to consult it.
      WHEN syntax_error_or_access_rule_violation OR internal_error OR object_not_in_prerequisite_state OR feature_not_supported THEN
        v_next := NULL;
    END;
    EXIT WHEN v_next IS NULL OR 0 OPERATOR(pg_catalog.=) ANY(v_next);

    FOREACH v_probe IN ARRAY v_next LOOP
      CONTINUE WHEN v_probe OPERATOR(pg_catalog.=) ANY(v_tried);
      -- A probe is the parent query with a leaf's bounds, so the planner prunes to that leaf. The arm
      -- that is never true keeps it from taking an index on the key for the one on the id.
      IF v_probe OPERATOR(pg_catalog.<) 1 THEN
        EXIT;  -- the route has ended
      ELSIF v_probe OPERATOR(pg_catalog.<) 2 THEN
        -- probe 1, leaves: "app"."jan_1"
        RETURN QUERY
        SELECT DISTINCT reader.v_probe, h.tableoid
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) ANY($1)
          AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00'
            OR h."at" IS NULL AND h."at" IS NOT NULL);
      ELSE
        -- remainder 2, leaves: "app"."later"
        RETURN QUERY
        SELECT DISTINCT reader.v_probe, h.tableoid
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) ANY($1)
          AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00') OR h."at" IS NULL
            OR h."at" IS NULL AND h."at" IS NOT NULL);
      END IF;
    END LOOP;

    EXIT WHEN v_failed;
    IF v_doubted THEN
      EXIT WHEN "app"."t_recheck_outdated"();
    END IF;
    IF v_tried IS NOT NULL THEN
      RETURN;
    END IF;
    v_tried := v_next;
  END LOOP;
  RETURN QUERY SELECT 0::pg_catalog.int2, 0::pg_catalog.oid;
END
$function$

CREATE OR REPLACE FUNCTION app.t_rows_recheck(p_id integer)
 RETURNS SETOF app.t
 LANGUAGE plpgsql
 STRICT ROWS 10
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Being VOLATILE, this takes a new snapshot, and takes it after the locks.
DECLARE
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- This is such a lock, so an open transaction cannot go on with outdated plans.
  v_heard pg_catalog.int8 := pg_catalog.pg_relation_size('0'::pg_catalog.oid);
BEGIN
  RETURN QUERY
  SELECT h.*
  FROM "app"."t" AS h
  WHERE h."id" OPERATOR(pg_catalog.=) $1;
END
$function$

CREATE OR REPLACE FUNCTION app.t_seal_changes(p_token bigint)
 RETURNS jsonb
 LANGUAGE plpgsql
 STRICT
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET plan_cache_mode TO 'force_generic_plan'
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET jit TO 'off'
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Being VOLATILE, this takes a new snapshot, unless the transaction is bound to one. It returns NULL
-- if no seal can be trusted.
DECLARE
  v_next xid8 := pg_snapshot_xmax(pg_current_snapshot());
  v_now int8 := v_next::text::int8 + age(v_next::xid);
  v_fresh bool := current_setting('transaction_isolation') LIKE 'read %';
  v_known oid[] := '{N,N}'::oid[];
  v_branches oid[] := '{N}'::oid[];
  v_whole bool;
  v_probes int2[];
  v_overtaken int2[];
  v_new oid[];
  v_newest int8;
BEGIN
  IF $1 <> N THEN
    RETURN NULL;
  END IF;
  -- The columns have their names, the trigger function its body, the fuse its owner and grants,
  -- and each sequence its file.
  SELECT count(*) = 7 INTO v_whole
  FROM (
    SELECT 1 FROM pg_attribute AS a
    WHERE a.attrelid = 'app.t'::regclass AND a.attrelid = 'N'::oid
      AND a.attname = ('{"id","at"}'::name[])[array_position('{1,2}'::int2[], a.attnum)]
      AND (v_fresh OR (a.xmax = 0 OR pg_xact_status((v_now - age(a.xmax))::text::xid8) = 'aborted'))
    UNION ALL
    SELECT 1 FROM pg_depend AS d
    WHERE d.classid = 'pg_proc'::regclass AND d.objid = 'N'::oid
      AND d.refclassid = 'pg_language'::regclass AND d.xmin = 'N'::xid AND (v_fresh OR (d.xmax = 0 OR pg_xact_status((v_now - age(d.xmax))::text::xid8) = 'aborted'))
    UNION ALL
    SELECT 1 FROM pg_attribute AS a
    WHERE a.attrelid = 'N'::oid AND a.attnum = 1 AND a.xmin = 'N'::xid AND (v_fresh OR (a.xmax = 0 OR pg_xact_status((v_now - age(a.xmax))::text::xid8) = 'aborted'))
    UNION ALL
    SELECT 1
    FROM (
      SELECT
        unnest('{N,N,N}'::oid[]) AS oid,
        unnest('{N,N,N}'::oid[]) AS filenode
    ) AS own
    WHERE pg_relation_filenode(own.oid) = own.filenode
  ) AS whole;
  IF NOT v_whole THEN
    RETURN NULL;
  END IF;

  -- The probes of sealed leaves that have left their place, or whose triggers have changed. A leaf
  -- is overtaken if a BEFORE trigger fires after ours: its marks may then come as a statement ends.
  SELECT
    COALESCE(array_agg(DISTINCT member.probe) FILTER (WHERE (
      SELECT i.xmin = member.attached AND (v_fresh OR (i.xmax = 0 OR pg_xact_status((v_now - age(i.xmax))::text::xid8) = 'aborted')) FROM pg_inherits AS i
      WHERE i.inhrelid = member.oid AND i.inhseqno = 1
    ) IS NOT TRUE OR member.armed IS NOT NULL AND fired.ours <> 4), '{}'),
    COALESCE(array_agg(DISTINCT member.probe) FILTER (WHERE member.armed IS NOT NULL AND fired.later), '{}')
  INTO v_probes, v_overtaken
  FROM (
    SELECT
      unnest('{N}'::oid[]) AS oid,
      unnest('{N}'::xid[]) AS attached,
      unnest('{N}'::xid[]) AS armed,
      unnest('{1}'::int2[]) AS probe
  ) AS member
  CROSS JOIN LATERAL (
    SELECT
      count(*) FILTER (WHERE t.tgfoid = 'N'::oid AND t.xmin = member.armed AND (v_fresh OR (t.xmax = 0 OR pg_xact_status((v_now - age(t.xmax))::text::xid8) = 'aborted'))) AS ours,
      bool_or(t.tgtype & 3 = 3 AND t.tgname > '~leafprobe_' AND NOT starts_with(t.tgname, '~leafprobe_')) AS later
    FROM pg_trigger AS t
    WHERE t.tgrelid = member.oid
  ) AS fired;

  -- What has been attached since the publication. No plan is discarded when that changes.
  v_new := ARRAY(
    SELECT i.inhrelid FROM pg_inherits AS i WHERE i.inhparent = ANY(v_branches)
    EXCEPT
    SELECT unnest(v_known || v_branches)
  );
  -- A snapshot that is newer than this transaction sees all other leaves as they are now. One that is
  -- bound to its transaction cannot look again, so only changes to the leaves' own rows matter to it.
  v_newest := v_next::text::int8 - 1;
  IF NOT v_fresh THEN
    SELECT LEAST(max(v_now - age(c.xmin)), v_newest) INTO v_newest FROM pg_class AS c WHERE c.oid = ANY(v_known);
  END IF;
  RETURN jsonb_build_object('probes', v_probes::text, 'overtaken', v_overtaken::text, 'new', v_new::text, 'newest', v_newest);
END
$function$

CREATE OR REPLACE FUNCTION app.t_seal_doubts(p_token bigint, p_tried smallint[])
 RETURNS smallint[]
 LANGUAGE plpgsql
 STABLE STRICT
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET plan_cache_mode TO 'force_generic_plan'
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET jit TO 'off'
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- It returns the probes that still have to run: NULL for the sweep, and none if the id is absent.
DECLARE
  v_oldest int8 := pg_snapshot_xmin(pg_current_snapshot())::text::int8;
  -- Taking a lock brings in the news that discards a plan.
  v_heard int8 := pg_relation_size('0'::oid);
  v_branch oid;
  v_changes jsonb;
  v_probes int2[];
  v_same bool;
BEGIN
  -- Each branch is locked for a moment, to wait for a DETACH that is committing.
  FOREACH v_branch IN ARRAY '{N}'::oid[] LOOP
    v_heard := pg_relation_is_updatable(v_branch, FALSE);
  END LOOP;
  -- A snapshot that is older than a run may see rows that were deleted before that was made.
  IF $1 <> N OR v_oldest <= N THEN
    IF $1 <> N OR NOT EXISTS (SELECT 1 FROM pg_class AS c WHERE c.oid = 'N'::oid) THEN
      RETURN NULL;
    END IF;
  END IF;

  -- Comparing each sealed leaf with the publication is done once, as these statements are planned.
  IF current_setting('transaction_isolation') LIKE 'read %' THEN
    v_changes := "app"."t_seal_planned"(
      N,
      ARRAY['app.t','N','N','N','N','N','N']::regclass[],
      TRUE OR "app"."t_seal_reopen"() IS NULL OR "app"."t_seal_changes"(0) IS NULL
    );
  ELSIF current_setting('transaction_isolation') = 'serializable'
    AND NOT (current_setting('transaction_read_only')::bool AND current_setting('transaction_deferrable')::bool)
  THEN
    RETURN NULL;  -- a leaf that is skipped gets no predicate lock
  ELSE
    -- This plan may come from another transaction's snapshot, which only a clean answer outlasts.
    v_changes := "app"."t_seal_planned"(
      N,
      ARRAY['app.t','N','N','N','N','N','N']::regclass[],
      TRUE OR "app"."t_seal_reopen"() IS NULL OR "app"."t_seal_changes"(0) IS NULL
    );
    IF (v_changes ->> 'probes' = '{}' AND (v_changes -> 'newest')::int8 < v_oldest) IS NOT TRUE THEN
      v_changes := "app"."t_seal_changes"($1);
    END IF;
  END IF;
  IF v_changes @> '{"probes": "{}", "overtaken": "{}"}' AND (v_changes -> 'newest')::int8 < v_oldest THEN
    IF v_changes ->> 'new' = '{}' THEN
      RETURN '{}';
    END IF;
    SELECT count(*) = cardinality((v_changes ->> 'new')::oid[]) INTO v_same FROM pg_class AS c
    WHERE c.oid = ANY((v_changes ->> 'new')::oid[]) AND c.xmax = 0 AND c.relkind <> 'p';
    IF v_same THEN
      RETURN '{}';
    END IF;
  END IF;

  DECLARE
    v_next xid8 := pg_snapshot_xmax(pg_current_snapshot());
    v_now int8 := v_next::text::int8 + age(v_next::xid);
  BEGIN
    IF v_changes IS NULL THEN
      RETURN NULL;
    END IF;
    v_probes := v_changes ->> 'probes';
    IF pg_current_xact_id_if_assigned() IS NOT NULL THEN
      v_probes := v_probes || (v_changes ->> 'overtaken')::int2[];
    END IF;
    v_same := v_probes = '{}' AND NOT EXISTS (
      SELECT 1
      FROM (
        SELECT unnest(('{N,N}'::oid[])[
          (tried.cuts)[tried.n] + 1:(tried.cuts)[tried.n + 1]
        ]) AS oid
        FROM (SELECT unnest($2) AS n, '{0,1,2}'::int4[] AS cuts) AS tried
        UNION ALL
        SELECT unnest((v_changes ->> 'new')::oid[])
      ) AS probed
      -- The leaves of a new branch are not among these.
      WHERE (SELECT (c.xmax = 0 OR pg_xact_status((v_now - age(c.xmax))::text::xid8) = 'aborted') AND c.relkind <> 'p' FROM pg_class AS c WHERE c.oid = probed.oid) IS NOT TRUE
    );
  END;
  -- Probe 0 does nothing, but then the reader looks for leaves that were emptied under its snapshot.
  RETURN CASE WHEN v_same THEN '{}' ELSE v_probes || 0::int2 END;
END
$function$

CREATE OR REPLACE FUNCTION app.t_seal_open(p_token bigint)
 RETURNS smallint[]
 LANGUAGE plpgsql
 STABLE STRICT
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- A sequence shows its present value under any snapshot, so no mark comes after its row.
DECLARE
  v_summary pg_catalog.int8;
  v_word pg_catalog.int8;
  v_probes pg_catalog.int2[];
BEGIN
  SELECT pg_catalog.pg_sequence_last_value('N'::pg_catalog.regclass) INTO v_summary
  FROM "app"."t_seal_fuse" AS fuse
  WHERE $1 OPERATOR(pg_catalog.=) N AND fuse.last_value OPERATOR(pg_catalog.=) (N OPERATOR(pg_catalog.-) fuse.log_cnt);
  IF v_summary OPERATOR(pg_catalog.=) N THEN
    RETURN '{2}'::pg_catalog.int2[];
  ELSIF ((v_summary OPERATOR(pg_catalog.&) 8388607) OPERATOR(pg_catalog.=) N) IS NOT TRUE THEN
    RETURN NULL;
  END IF;

  -- The summary says which words have marks. Each word has a label in its lowest bits.
  v_probes := '{2}'::pg_catalog.int2[];
  FOR n IN 1 .. 1 LOOP
    CONTINUE WHEN (('{8388608}'::pg_catalog.int8[])[n] OPERATOR(pg_catalog.&) v_summary) OPERATOR(pg_catalog.=) 0;
    v_word := pg_catalog.pg_sequence_last_value(('{N}'::pg_catalog.oid[])[n]);
    IF ((v_word OPERATOR(pg_catalog.&) 8388607) OPERATOR(pg_catalog.=) ('{N}'::pg_catalog.int8[])[n]) IS NOT TRUE THEN
      RETURN NULL;
    END IF;
    v_word := v_word OPERATOR(pg_catalog.>>) 23;
    WHILE v_word OPERATOR(pg_catalog.<>) 0 LOOP
      -- The lowest bit that is set. Once that is cleared, the next.
      v_probes := pg_catalog.array_append(v_probes, ('{{1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL}}'::pg_catalog.int2[])[n][
        pg_catalog.bit_count((v_word OPERATOR(pg_catalog.#) (v_word OPERATOR(pg_catalog.-) 1))::bit(64))
      ]);
      v_word := v_word OPERATOR(pg_catalog.&) (v_word OPERATOR(pg_catalog.-) 1);
    END LOOP;
  END LOOP;
  RETURN pg_catalog.array_remove(v_probes, NULL);
END
$function$

CREATE OR REPLACE FUNCTION app.t_seal_planned(p_token bigint, p_tables regclass[], p_functions boolean)
 RETURNS jsonb
 LANGUAGE plpgsql
 IMMUTABLE STRICT
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- It is IMMUTABLE only so that its answer becomes part of the caller's plan. The server discards a
-- plan when a table changes that the statement names as a regclass, or a function that it mentions.
-- That is all that the last two arguments are for.
BEGIN
  RETURN "app"."t_seal_changes"($1);
END
$function$

CREATE OR REPLACE FUNCTION app.t_seal_probes(p_token bigint, p_id integer, p_tried smallint[], p_open smallint[])
 RETURNS smallint[]
 LANGUAGE plpgsql
 STABLE STRICT
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
DECLARE
  v_probes pg_catalog.int2[] := '{}';
  v_probe pg_catalog.int2;
BEGIN
  IF $1 OPERATOR(pg_catalog.<>) N THEN
    RETURN NULL;
  END IF;

  -- The leaves whose range holds it. Ranges are sorted by their low ends.
  FOR n IN 1 OPERATOR(pg_catalog.+) pg_catalog.width_bucket($2::pg_catalog.numeric, '{"475e-1"}'::pg_catalog.numeric[])
    .. pg_catalog.width_bucket($2::pg_catalog.numeric, '{"5e-1"}'::pg_catalog.numeric[])
  LOOP
    CONTINUE WHEN $2::pg_catalog.numeric OPERATOR(pg_catalog.>=) ('{"475e-1"}'::pg_catalog.numeric[])[n];
    v_probe := ('{1}'::pg_catalog.int2[])[n];
    CONTINUE WHEN v_probe OPERATOR(pg_catalog.=) ANY($3);
    v_probes := pg_catalog.array_append(v_probes, v_probe);
  END LOOP;

  RETURN pg_catalog.array_cat(v_probes, $4);
END
$function$

CREATE OR REPLACE FUNCTION app.t_seal_tree()
 RETURNS boolean
 LANGUAGE plpgsql
 STRICT
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET plan_cache_mode TO 'force_generic_plan'
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET jit TO 'off'
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Being VOLATILE, this takes a new snapshot, unless the transaction is bound to one.
DECLARE
  v_next xid8 := pg_snapshot_xmax(pg_current_snapshot());
  v_now int8 := v_next::text::int8 + age(v_next::xid);
BEGIN
  RETURN current_setting('transaction_isolation') LIKE 'read %' AND (
    SELECT sum(hashint8((v_now - age(i.xmin)) & 4294967295)) FROM pg_inherits AS i
    WHERE i.inhparent = ANY('{N}'::oid[]) AND (i.xmax = 0 OR pg_xact_status((v_now - age(i.xmax))::text::xid8) = 'aborted')
  ) = N;
END
$function$

CREATE OR REPLACE FUNCTION app.t_update(p_id integer, p_changes jsonb)
 RETURNS SETOF app.t
 LANGUAGE plpgsql
 ROWS 1
AS $function$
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
  v_probes pg_catalog.int2[];
  v_located pg_catalog.int8;
  v_touched pg_catalog.int8;
  v_snapshot pg_catalog.text;
  v_outer pg_catalog.text := pg_catalog.current_setting('leafprobe.in_place', TRUE);
  v_in_place pg_catalog.bool;
  v_passed_over pg_catalog.bool;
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
    -- Finding the rows reads a system column, which grants on single columns do not allow.
    EXIT WHEN NOT pg_catalog.has_table_privilege('app.t'::pg_catalog.regclass, 'SELECT');
    -- If a leaf has grown, a row can leave its probe while the statement waits for it, and be passed
    -- over. Stricter isolation levels raise an error there.
    EXIT WHEN pg_catalog.starts_with(pg_catalog.current_setting('transaction_isolation'), 'read ')
      AND "app"."t_seal_tree"() IS NOT TRUE;
    SELECT COALESCE(pg_catalog.array_agg(hit.probe), '{}'), "app"."t_write_pins"(N, COALESCE(pg_catalog.array_agg(hit.probe), '{}')), 0, pg_catalog.pg_current_snapshot()
    INTO v_probes, v_pins, v_located, v_snapshot
    FROM "app"."t_rows_probes"(ARRAY[$1], N) AS hit;
    EXIT WHEN v_pins IS NULL;
    IF v_pins OPERATOR(pg_catalog.=) v_last THEN
      RETURN;
    END IF;

    -- One statement has to take all the rows. If anything was committed in between, it first makes sure
    -- under its own snapshot that they are still in these leaves, and otherwise touches none.
    PERFORM pg_catalog.set_config('leafprobe.in_place', '', TRUE);
    RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, ' AND (', v_pins, ')', ' AND (SELECT pg_catalog.set_config(''leafprobe.in_place'', ( pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.=) $3 OR (SELECT "app"."t_write_pins"(N, COALESCE(pg_catalog.array_agg(hit.probe), ''{}'')) OPERATOR(pg_catalog.=) $4 AND 0 OPERATOR(pg_catalog.<=) $5 FROM "app"."t_rows_probes"(ARRAY[$1], N) AS hit) IS TRUE )::pg_catalog.text, TRUE)::pg_catalog.bool)', v_tail)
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
    RETURN;
  END LOOP;

  -- The plain statement is always right.
  RETURN QUERY EXECUTE pg_catalog.concat(v_head, v_where, v_tail) USING $1, v_new;
END
$function$

CREATE OR REPLACE FUNCTION app.t_write_pins(p_numbering bigint, p_probes smallint[])
 RETURNS text
 LANGUAGE plpgsql
 STABLE STRICT
 SET plan_cache_mode TO 'force_generic_plan'
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Returns a condition on the table h that takes in all leaves of the probes $2. NULL means that only
-- the whole table will do: probe 0 is the sweep, and another publication has other numbers.
BEGIN
  IF $1 OPERATOR(pg_catalog.<>) N OR 0 OPERATOR(pg_catalog.=) ANY($2) THEN
    RETURN NULL;
  END IF;
  RETURN (
    SELECT COALESCE(pg_catalog.string_agg((E'{"(h.\x5c"at\x5c" OPERATOR(pg_catalog.>=) ''2026-01-01 00:00:00+00'' AND h.\x5c"at\x5c" OPERATOR(pg_catalog.<) ''2026-01-02 00:00:00+00'' OR h.\x5c"at\x5c" IS NULL AND h.\x5c"at\x5c" IS NOT NULL)","(NOT (h.\x5c"at\x5c" OPERATOR(pg_catalog.>=) ''2026-01-01 00:00:00+00'' AND h.\x5c"at\x5c" OPERATOR(pg_catalog.<) ''2026-01-02 00:00:00+00'') OR h.\x5c"at\x5c" IS NULL OR h.\x5c"at\x5c" IS NULL AND h.\x5c"at\x5c" IS NOT NULL)"}'::pg_catalog.text[])[wanted.n], ' OR ' ORDER BY wanted.n), 'FALSE')
    FROM (SELECT DISTINCT pg_catalog.unnest($2) AS n) AS wanted
  );
END
$function$
