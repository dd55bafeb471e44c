CREATE OR REPLACE FUNCTION app.t_detail(p_id integer)
 RETURNS SETOF app.t
 LANGUAGE plpgsql
 STABLE STRICT ROWS 1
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
  v_route pg_catalog.int4;
  v_probe pg_catalog.int2;
  v_next pg_catalog.int2[];  -- the probes to run, or NULL once only the sweep can tell
  v_tried pg_catalog.int2[];
  v_checked pg_catalog.bool;  -- whether v_next is the last list
  v_changed pg_catalog.tid[];
BEGIN
  -- Route by id ranges. Each row of the matrix below is a route: the numbers of the
  -- probes to try, the likeliest first, padded with 0. A binary search over constants picks the row.
  v_route := 1 OPERATOR(pg_catalog.+) CASE
    WHEN $1::pg_catalog.float8 OPERATOR(pg_catalog.<) '89.5'
    THEN pg_catalog.width_bucket($1::pg_catalog.float8, '{48.5,89.5}'::pg_catalog.float8[])
    ELSE 3 OPERATOR(pg_catalog.+) pg_catalog.width_bucket(pg_catalog.statement_timestamp(), '{}'::pg_catalog.timestamptz[])
  END;
  v_next := pg_catalog.array_remove(('{1,2,0,2,3,0,3,2,0,2,3,1}'::pg_catalog.int2[])[
    v_route OPERATOR(pg_catalog.*) 3 OPERATOR(pg_catalog.-) 2:v_route OPERATOR(pg_catalog.*) 3
  ], '0');
  LOOP
    FOREACH v_probe IN ARRAY v_next LOOP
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
        -- probe 2, leaves: "app"."later"
        RETURN QUERY
        SELECT h.*
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) $1
          AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-02 00:00:00+00'
            OR h."at" IS NULL AND h."at" IS NOT NULL)
        LIMIT 1;
      ELSIF v_probe OPERATOR(pg_catalog.<) 4 THEN
        -- remainder 3
        RETURN QUERY
        SELECT h.*
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) $1
          AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00') OR h."at" IS NULL
            OR h."at" IS NULL AND h."at" IS NOT NULL)
        LIMIT 1;
      ELSE
        -- remainder 4, leaves: "app"."later"
        RETURN QUERY
        SELECT h.*
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) $1
          AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00') OR h."at" IS NULL
            OR h."at" IS NULL AND h."at" IS NOT NULL)
        LIMIT 1;
      END IF;
      IF FOUND THEN
        RETURN;
      END IF;
    END LOOP;
    EXIT WHEN v_checked;
    BEGIN
      IF v_tried IS NULL THEN
        -- The route has failed, so ask the seals where else to look. The number names this publication.
        v_tried := v_next;
        v_next := "app"."t_seal_probes"(N, $1, v_tried, "app"."t_seal_open"(N));
      ELSE
        -- Absence is proved once the seals are found whole. Any in doubt cost their probes.
        v_next := "app"."t_seal_doubts"(N, pg_catalog.array_cat(v_tried, v_next));
        IF pg_catalog.cardinality(v_next) OPERATOR(pg_catalog.=) 0 THEN
          RETURN;
        END IF;
        v_checked := TRUE;
      END IF;
    EXCEPTION
      -- The store has been removed or changed, or the right to consult it.
      WHEN syntax_error_or_access_rule_violation OR internal_error OR object_not_in_prerequisite_state OR feature_not_supported THEN
        v_next := NULL;
    END;
    EXIT WHEN v_next IS NULL;
  END LOOP;

  IF v_next IS NULL THEN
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
$function$

CREATE OR REPLACE FUNCTION app.t_detail_many(p_ids integer[])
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
  v_route pg_catalog.int4;
  v_probe pg_catalog.int2;
  v_cursor pg_catalog.refcursor;
  v_ids p_ids%TYPE;
  v_next pg_catalog.int2[];  -- the probes to run, or NULL once only the sweep can tell
  v_tried pg_catalog.int2[];
  v_checked pg_catalog.bool;  -- whether v_next is the last list
  v_own pg_catalog.int2[];
  v_asked p_ids%TYPE;
  v_lists pg_catalog.text[];  -- for each id that is left, the probes to try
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

  -- Route by id ranges. Each row of the matrix below is a route: the numbers of the
  -- probes to try, the likeliest first, padded with 0. A binary search over constants picks the row.
  -- Ids with the same route travel together.
  SELECT pg_catalog.array_agg(routed.id), pg_catalog.array_agg(pg_catalog.array_remove(('{1,2,0,2,3,0,3,2,0,2,3,1}'::pg_catalog.int2[])[
    routed.n OPERATOR(pg_catalog.*) 3 OPERATOR(pg_catalog.-) 2:routed.n OPERATOR(pg_catalog.*) 3
  ], '0')::pg_catalog.text)
  INTO v_left, v_lists
  FROM (
    SELECT wanted.id, 1 OPERATOR(pg_catalog.+) CASE
      WHEN wanted.id::pg_catalog.float8 OPERATOR(pg_catalog.<) '89.5'
      THEN pg_catalog.width_bucket(wanted.id::pg_catalog.float8, '{48.5,89.5}'::pg_catalog.float8[])
      ELSE 3 OPERATOR(pg_catalog.+) pg_catalog.width_bucket(pg_catalog.statement_timestamp(), '{}'::pg_catalog.timestamptz[])
    END AS n
    FROM (SELECT DISTINCT pg_catalog.unnest($1) AS id) AS wanted
    WHERE pg_catalog.num_nulls(wanted.id) OPERATOR(pg_catalog.=) 0
    OFFSET 0
  ) AS routed;
  LOOP
    v_asked := v_left;
    v_left := '{}';
    FOR v_own, v_ids IN
      SELECT CASE WHEN reader.v_checked THEN reader.v_next ELSE asked.list::pg_catalog.int2[] END, pg_catalog.array_agg(asked.id)
      FROM (SELECT pg_catalog.unnest(reader.v_asked) AS id, pg_catalog.unnest(reader.v_lists) AS list) AS asked
      WHERE pg_catalog.num_nulls(asked.id) OPERATOR(pg_catalog.=) 0
      GROUP BY 1
    LOOP
      FOREACH v_probe IN ARRAY v_own LOOP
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
          -- probe 2, leaves: "app"."later"
          OPEN v_cursor FOR
          SELECT DISTINCT ON (h."id") h."id" AS id, COALESCE(h.*) AS whole
          FROM "app"."t" AS h
          WHERE h."id" OPERATOR(pg_catalog.=) ANY(reader.v_ids)
            AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-02 00:00:00+00'
              OR h."at" IS NULL AND h."at" IS NOT NULL);
        ELSIF v_probe OPERATOR(pg_catalog.<) 4 THEN
          -- remainder 3
          OPEN v_cursor FOR
          SELECT DISTINCT ON (h."id") h."id" AS id, COALESCE(h.*) AS whole
          FROM "app"."t" AS h
          WHERE h."id" OPERATOR(pg_catalog.=) ANY(reader.v_ids)
            AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00') OR h."at" IS NULL
              OR h."at" IS NULL AND h."at" IS NOT NULL);
        ELSE
          -- remainder 4, leaves: "app"."later"
          OPEN v_cursor FOR
          SELECT DISTINCT ON (h."id") h."id" AS id, COALESCE(h.*) AS whole
          FROM "app"."t" AS h
          WHERE h."id" OPERATOR(pg_catalog.=) ANY(reader.v_ids)
            AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00') OR h."at" IS NULL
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
    EXIT WHEN pg_catalog.cardinality(v_left) OPERATOR(pg_catalog.=) 0;
    EXIT WHEN v_checked;
    BEGIN
      IF v_tried IS NULL THEN
        -- The route has failed, so ask the seals where else to look. The number names this publication.
        v_lists := ARRAY(SELECT "app"."t_seal_probes"(N, asked.id, '{}', (SELECT "app"."t_seal_open"(N)))::pg_catalog.text FROM (SELECT pg_catalog.unnest(reader.v_left) AS id) AS asked);
        v_tried := ARRAY(SELECT DISTINCT pg_catalog.unnest(pg_catalog.unnest(reader.v_lists)::pg_catalog.int2[]));
        v_next := CASE WHEN pg_catalog.array_position(v_lists, NULL) IS NULL THEN v_tried END;
      ELSE
        -- Absence is proved once the seals are found whole. Any in doubt cost their probes.
        v_next := "app"."t_seal_doubts"(N, v_tried);
        IF pg_catalog.cardinality(v_next) OPERATOR(pg_catalog.=) 0 THEN
          RETURN;
        END IF;
        v_checked := TRUE;
      END IF;
    EXCEPTION
      -- The store has been removed or changed, or the right to consult it.
      WHEN syntax_error_or_access_rule_violation OR internal_error OR object_not_in_prerequisite_state OR feature_not_supported THEN
        v_next := NULL;
    END;
    EXIT WHEN v_next IS NULL;
  END LOOP;
  IF pg_catalog.cardinality(v_left) OPERATOR(pg_catalog.=) 0 THEN
    RETURN;
  END IF;

  IF v_next IS NULL THEN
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
$function$

CREATE OR REPLACE FUNCTION app.t_detail_many_recheck(p_ids integer[], p_changed tid[])
 RETURNS SETOF app.t
 LANGUAGE plpgsql
 STRICT ROWS N
AS $function$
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
$function$

CREATE OR REPLACE FUNCTION app.t_detail_recheck(p_id integer, p_changed tid[])
 RETURNS SETOF app.t
 LANGUAGE plpgsql
 STRICT ROWS 1
AS $function$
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

CREATE OR REPLACE FUNCTION app.t_lookup(p_id integer)
 RETURNS TABLE(location text, id integer, at timestamp with time zone)
 LANGUAGE plpgsql
 STABLE STRICT ROWS 1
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
  v_route pg_catalog.int4;
  v_probe pg_catalog.int2;
  v_next pg_catalog.int2[];  -- the probes to run, or NULL once only the sweep can tell
  v_tried pg_catalog.int2[];
  v_checked pg_catalog.bool;  -- whether v_next is the last list
  v_changed pg_catalog.tid[];
BEGIN
  -- Route by id ranges. Each row of the matrix below is a route: the numbers of the
  -- probes to try, the likeliest first, padded with 0. A binary search over constants picks the row.
  v_route := 1 OPERATOR(pg_catalog.+) CASE
    WHEN $1::pg_catalog.float8 OPERATOR(pg_catalog.<) '89.5'
    THEN pg_catalog.width_bucket($1::pg_catalog.float8, '{48.5,89.5}'::pg_catalog.float8[])
    ELSE 3 OPERATOR(pg_catalog.+) pg_catalog.width_bucket(pg_catalog.statement_timestamp(), '{}'::pg_catalog.timestamptz[])
  END;
  v_next := pg_catalog.array_remove(('{1,2,0,2,3,0,3,2,0,2,3,1}'::pg_catalog.int2[])[
    v_route OPERATOR(pg_catalog.*) 3 OPERATOR(pg_catalog.-) 2:v_route OPERATOR(pg_catalog.*) 3
  ], '0');
  LOOP
    FOREACH v_probe IN ARRAY v_next LOOP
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
        -- probe 2, leaves: "app"."later"
        RETURN QUERY
        SELECT 'HISTORY'::pg_catalog.text, h."id", h."at"
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) $1
          AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-02 00:00:00+00'
            OR h."at" IS NULL AND h."at" IS NOT NULL)
        LIMIT 1;
      ELSIF v_probe OPERATOR(pg_catalog.<) 4 THEN
        -- remainder 3
        RETURN QUERY
        SELECT 'HISTORY'::pg_catalog.text, h."id", h."at"
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) $1
          AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00') OR h."at" IS NULL
            OR h."at" IS NULL AND h."at" IS NOT NULL)
        LIMIT 1;
      ELSE
        -- remainder 4, leaves: "app"."later"
        RETURN QUERY
        SELECT 'HISTORY'::pg_catalog.text, h."id", h."at"
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) $1
          AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00') OR h."at" IS NULL
            OR h."at" IS NULL AND h."at" IS NOT NULL)
        LIMIT 1;
      END IF;
      IF FOUND THEN
        RETURN;
      END IF;
    END LOOP;
    EXIT WHEN v_checked;
    BEGIN
      IF v_tried IS NULL THEN
        -- The route has failed, so ask the seals where else to look. The number names this publication.
        v_tried := v_next;
        v_next := "app"."t_seal_probes"(N, $1, v_tried, "app"."t_seal_open"(N));
      ELSE
        -- Absence is proved once the seals are found whole. Any in doubt cost their probes.
        v_next := "app"."t_seal_doubts"(N, pg_catalog.array_cat(v_tried, v_next));
        IF pg_catalog.cardinality(v_next) OPERATOR(pg_catalog.=) 0 THEN
          RETURN;
        END IF;
        v_checked := TRUE;
      END IF;
    EXCEPTION
      -- The store has been removed or changed, or the right to consult it.
      WHEN syntax_error_or_access_rule_violation OR internal_error OR object_not_in_prerequisite_state OR feature_not_supported THEN
        v_next := NULL;
    END;
    EXIT WHEN v_next IS NULL;
  END LOOP;

  IF v_next IS NULL THEN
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
$function$

CREATE OR REPLACE FUNCTION app.t_lookup_recheck(p_id integer, p_changed tid[])
 RETURNS TABLE(location text, id integer, at timestamp with time zone)
 LANGUAGE plpgsql
 STRICT ROWS 1
AS $function$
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
$function$

CREATE OR REPLACE FUNCTION app.t_provenance(p_id integer, p_include_live boolean DEFAULT true)
 RETURNS TABLE(location text, leaf regclass, stage text, probes integer, born_at timestamp with time zone)
 LANGUAGE plpgsql
 STABLE ROWS 1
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
  v_route pg_catalog.int4;
  v_probe pg_catalog.int2;
  v_next pg_catalog.int2[];  -- the probes to run, or NULL once only the sweep can tell
  v_tried pg_catalog.int2[];
  v_checked pg_catalog.bool;  -- whether v_next is the last list
  v_changed pg_catalog.tid[];
  v_probes pg_catalog.int4 := 0;
  v_born_at pg_catalog.timestamptz := NULL::pg_catalog.timestamptz;
BEGIN
  IF pg_catalog.num_nulls($1) OPERATOR(pg_catalog.>) 0 THEN
    RETURN;
  END IF;

  -- Route by id ranges. Each row of the matrix below is a route: the numbers of the
  -- probes to try, the likeliest first, padded with 0. A binary search over constants picks the row.
  v_route := 1 OPERATOR(pg_catalog.+) CASE
    WHEN $1::pg_catalog.float8 OPERATOR(pg_catalog.<) '89.5'
    THEN pg_catalog.width_bucket($1::pg_catalog.float8, '{48.5,89.5}'::pg_catalog.float8[])
    ELSE 3 OPERATOR(pg_catalog.+) pg_catalog.width_bucket(pg_catalog.statement_timestamp(), '{}'::pg_catalog.timestamptz[])
  END;
  v_next := pg_catalog.array_remove(('{1,2,0,2,3,0,3,2,0,2,3,1}'::pg_catalog.int2[])[
    v_route OPERATOR(pg_catalog.*) 3 OPERATOR(pg_catalog.-) 2:v_route OPERATOR(pg_catalog.*) 3
  ], '0');
  LOOP
    FOREACH v_probe IN ARRAY v_next LOOP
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
        -- probe 2, leaves: "app"."later"
        RETURN QUERY
        SELECT 'HISTORY'::pg_catalog.text, h.tableoid::pg_catalog.regclass, 'likely'::pg_catalog.text, reader.v_probes, reader.v_born_at
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) $1
          AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-02 00:00:00+00'
            OR h."at" IS NULL AND h."at" IS NOT NULL)
        LIMIT 1;
      ELSIF v_probe OPERATOR(pg_catalog.<) 4 THEN
        -- remainder 3
        RETURN QUERY
        SELECT 'HISTORY'::pg_catalog.text, h.tableoid::pg_catalog.regclass, 'remainder'::pg_catalog.text, reader.v_probes, reader.v_born_at
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) $1
          AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00') OR h."at" IS NULL
            OR h."at" IS NULL AND h."at" IS NOT NULL)
        LIMIT 1;
      ELSE
        -- remainder 4, leaves: "app"."later"
        RETURN QUERY
        SELECT 'HISTORY'::pg_catalog.text, h.tableoid::pg_catalog.regclass, 'remainder'::pg_catalog.text, reader.v_probes, reader.v_born_at
        FROM "app"."t" AS h
        WHERE h."id" OPERATOR(pg_catalog.=) $1
          AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00') OR h."at" IS NULL
            OR h."at" IS NULL AND h."at" IS NOT NULL)
        LIMIT 1;
      END IF;
      IF FOUND THEN
        RETURN;
      END IF;
    END LOOP;
    EXIT WHEN v_checked;
    BEGIN
      IF v_tried IS NULL THEN
        -- The route has failed, so ask the seals where else to look. The number names this publication.
        v_tried := v_next;
        v_next := "app"."t_seal_probes"(N, $1, v_tried, "app"."t_seal_open"(N));
      ELSE
        -- Absence is proved once the seals are found whole. Any in doubt cost their probes.
        v_next := "app"."t_seal_doubts"(N, pg_catalog.array_cat(v_tried, v_next));
        IF pg_catalog.cardinality(v_next) OPERATOR(pg_catalog.=) 0 THEN
          RETURN;
        END IF;
        v_checked := TRUE;
      END IF;
    EXCEPTION
      -- The store has been removed or changed, or the right to consult it.
      WHEN syntax_error_or_access_rule_violation OR internal_error OR object_not_in_prerequisite_state OR feature_not_supported THEN
        v_next := NULL;
    END;
    EXIT WHEN v_next IS NULL;
  END LOOP;

  IF v_next IS NULL THEN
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
$function$

CREATE OR REPLACE FUNCTION app.t_provenance_recheck(p_id integer, p_include_live boolean, p_probes integer, p_changed tid[])
 RETURNS TABLE(location text, leaf regclass, stage text, probes integer, born_at timestamp with time zone)
 LANGUAGE plpgsql
 ROWS 1
AS $function$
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
        SELECT unnest(('{N,N,N}'::oid[])[
          (tried.cuts)[tried.n] + 1:(tried.cuts)[tried.n + 1]
        ]) AS oid
        FROM (SELECT unnest($2) AS n, '{0,1,2,2,3}'::int4[] AS cuts) AS tried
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
    RETURN '{4}'::pg_catalog.int2[];
  ELSIF ((v_summary OPERATOR(pg_catalog.&) 8388607) OPERATOR(pg_catalog.=) N) IS NOT TRUE THEN
    RETURN NULL;
  END IF;

  -- The summary says which words have marks. Each word has a label in its lowest bits.
  v_probes := '{4}'::pg_catalog.int2[];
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
