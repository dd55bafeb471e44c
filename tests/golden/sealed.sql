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
DECLARE
  v_hit record;
  v_dropped pg_catalog.int4 := "app"."t_row_dropped"('app.t'::pg_catalog.regclass);
  v_select pg_catalog.text;
BEGIN
  v_hit := "app"."t_leaf_search"($1, 1);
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
        "app"."t_write_pins"(N, (pg_catalog.array_remove(('{1,2,0,2,3,0,3,2,0,2,3,1}'::pg_catalog.int2[])[
          routed.n OPERATOR(pg_catalog.*) 3 OPERATOR(pg_catalog.-) 2:routed.n OPERATOR(pg_catalog.*) 3
        ], '0'))[1:3]) AS pins
      FROM (
        SELECT asked.id, 1 OPERATOR(pg_catalog.+) CASE
          WHEN asked.id::pg_catalog.float8 OPERATOR(pg_catalog.<) '89.5'
          THEN pg_catalog.width_bucket(asked.id::pg_catalog.float8, '{48.5,89.5}'::pg_catalog.float8[])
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
        FROM "app"."t_gather"(v_hit.ids, v_hit.pins) AS h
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
      v_hit := "app"."t_leaf_search"(v_ids[n], v_wanted OPERATOR(pg_catalog.|) CASE WHEN n OPERATOR(pg_catalog.>) 1 THEN N ELSE 0 END);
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
    EXIT WHEN (pg_catalog.cardinality(v_left) OPERATOR(pg_catalog.<=) 32 AND v_wanted OPERATOR(pg_catalog.<>) 1) IS NOT TRUE;
    v_ids := v_left;
    v_left := NULL;
    v_wanted := 1;
  END LOOP;
  IF v_left IS NOT NULL THEN
    PERFORM 1 FROM "app"."t" AS h WHERE FALSE;
    FOR v_row IN
      -- Rows cannot be taken back, so none is returned until it is sure that no leaf was emptied under
      -- the snapshot.
      WITH seen AS MATERIALIZED (SELECT COALESCE(h.*) AS whole FROM "app"."t_gather"(v_left, NULL) AS h),
      outdated AS MATERIALIZED (SELECT "app"."t_recheck_outdated"() AS it_is FROM (SELECT pg_catalog.count(*) FROM seen) AS ended)
    
      SELECT DISTINCT ON ((found.whole)."id") found.whole
      FROM (
        SELECT seen.whole FROM seen WHERE NOT (SELECT outdated.it_is FROM outdated)
        UNION ALL
        SELECT COALESCE(h.*) FROM "app"."t_gather_anew"(v_left) AS h WHERE (SELECT outdated.it_is FROM outdated)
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
$function$

CREATE OR REPLACE FUNCTION app.t_every_row(p_id integer)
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
  v_hit record;
  v_row record;
  v_dropped pg_catalog.int4 := "app"."t_row_dropped"('app.t'::pg_catalog.regclass);
  v_select pg_catalog.text;
  v_left pg_catalog.bool;
BEGIN
  v_hit := "app"."t_leaf_search"($1, N);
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
      WITH seen AS MATERIALIZED (SELECT COALESCE(h.*) AS whole FROM "app"."t_gather"(ARRAY[$1], "app"."t_write_pins"(v_hit.numbering, v_hit.hits)) AS h),
      outdated AS MATERIALIZED (SELECT "app"."t_recheck_outdated"() AS it_is FROM (SELECT pg_catalog.count(*) FROM seen) AS ended)
    
      SELECT found.whole
      FROM (
        SELECT seen.whole FROM seen WHERE NOT (SELECT outdated.it_is FROM outdated)
        UNION ALL
        SELECT COALESCE(h.*) FROM "app"."t_gather_anew"(ARRAY[$1]) AS h WHERE (SELECT outdated.it_is FROM outdated)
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
      WITH seen AS MATERIALIZED (SELECT COALESCE(h.*) AS whole FROM "app"."t_gather"(ARRAY[$1], NULL) AS h),
      outdated AS MATERIALIZED (SELECT "app"."t_recheck_outdated"() AS it_is FROM (SELECT pg_catalog.count(*) FROM seen) AS ended)
    
      SELECT found.whole
      FROM (
        SELECT seen.whole FROM seen WHERE NOT (SELECT outdated.it_is FROM outdated)
        UNION ALL
        SELECT COALESCE(h.*) FROM "app"."t_gather_anew"(ARRAY[$1]) AS h WHERE (SELECT outdated.it_is FROM outdated)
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
$function$

CREATE OR REPLACE FUNCTION app.t_gather(p_ids integer[], p_pins text)
 RETURNS SETOF app.t
 LANGUAGE plpgsql
 STABLE ROWS N
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- With no condition on the key, it sweeps in slices that give their locks back.
DECLARE
  v_select pg_catalog.text := 'SELECT h.* FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) ANY($1) AND (TRUE OR COALESCE(h.*, "app"."t_row_type"()) IS NULL)';
  v_pins pg_catalog.text := $2;
BEGIN
  IF v_pins IS NOT NULL OR pg_catalog.pg_is_in_recovery() THEN
    v_pins := COALESCE(v_pins, 'TRUE');
    RETURN QUERY EXECUTE pg_catalog.concat(v_select, ' AND (', v_pins, ')') USING $1;
    RETURN;
  END IF;
  FOREACH v_pins IN ARRAY '{"TRUE"}'::pg_catalog.text[] LOOP
    BEGIN
      RETURN QUERY EXECUTE pg_catalog.concat(v_select, ' AND (', v_pins, ')') USING $1;
      IF NOT FOUND THEN
        RAISE SQLSTATE 'LP001';
      END IF;
    EXCEPTION WHEN SQLSTATE 'LP001' THEN
      NULL;
    END;
  END LOOP;
END
$function$

CREATE OR REPLACE FUNCTION app.t_gather_anew(p_ids integer[])
 RETURNS SETOF app.t
 LANGUAGE plpgsql
 ROWS N
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Being VOLATILE, this takes a new snapshot, and takes it after the locks.
BEGIN
  RETURN QUERY EXECUTE 'SELECT h.* FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) ANY($1) AND (TRUE OR COALESCE(h.*, "app"."t_row_type"()) IS NULL)' USING $1;
END
$function$

CREATE OR REPLACE FUNCTION app.t_leaf_search(p_id integer, p_wanted integer)
 RETURNS record
 LANGUAGE plpgsql
 STABLE STRICT
AS $function$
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
  v_tried pg_catalog.int2[];
  v_doubted pg_catalog.int2[];
  v_first record;
BEGIN
  -- A backend hears of changed partitions only when it takes a lock that it does not hold yet.
  -- A lock on no relation is one, so an open transaction cannot go on with outdated plans.
  -- A probe reads a system column, which grants on single columns do not allow.
  IF pg_catalog.pg_relation_size('0'::pg_catalog.oid) IS NOT NULL OR NOT pg_catalog.has_table_privilege('app.t'::pg_catalog.regclass, 'SELECT') THEN
    IF NOT ($2 OPERATOR(pg_catalog.&) 80) OPERATOR(pg_catalog.>) 0 THEN
      RETURN "app"."t_search_plain"($1, $2);
    END IF;
    SELECT 'unknown'::pg_catalog.text AS stage INTO v_hit;
    RETURN v_hit;
  END IF;

  -- Route by id ranges. A binary search over constants picks a stretch of the
  -- array below: the numbers of the probes to try, the likeliest first, padded with 0.
  IF ($2 OPERATOR(pg_catalog.&) 32) OPERATOR(pg_catalog.>) 0 THEN
    v_next := '{}';
  ELSE
    v_probe := 1 OPERATOR(pg_catalog.+) CASE
      WHEN $1::pg_catalog.float8 OPERATOR(pg_catalog.<) '89.5'
      THEN pg_catalog.width_bucket($1::pg_catalog.float8, '{48.5,89.5}'::pg_catalog.float8[])
      ELSE 3 OPERATOR(pg_catalog.+) pg_catalog.width_bucket(pg_catalog.statement_timestamp(), '{}'::pg_catalog.timestamptz[])
    END;
    v_next := pg_catalog.array_remove(('{1,2,0,2,3,0,3,2,0,2,3,1}'::pg_catalog.int2[])[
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
            CASE WHEN ($2 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN COALESCE(h.*) END AS h_row, h."id" AS h1, h."at" AS h2
          INTO v_hit
          FROM "app"."t" AS h
          WHERE h."id" OPERATOR(pg_catalog.=) $1
            AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00'
              OR h."at" IS NULL AND h."at" IS NOT NULL)
          LIMIT 1 OFFSET (($2 OPERATOR(pg_catalog.&) N) OPERATOR(pg_catalog.>) 0)::pg_catalog.int4;
        ELSE
          -- probe 2, leaves: "app"."later"
          SELECT 'likely'::pg_catalog.text AS stage, search.v_count AS probes, h.tableoid::pg_catalog.regclass AS leaf,
            CASE WHEN ($2 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN COALESCE(h.*) END AS h_row, h."id" AS h1, h."at" AS h2
          INTO v_hit
          FROM "app"."t" AS h
          WHERE h."id" OPERATOR(pg_catalog.=) $1
            AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-02 00:00:00+00'
              OR h."at" IS NULL AND h."at" IS NOT NULL)
          LIMIT 1 OFFSET (($2 OPERATOR(pg_catalog.&) N) OPERATOR(pg_catalog.>) 0)::pg_catalog.int4;
        END IF;
        IF FOUND AND NOT ($2 OPERATOR(pg_catalog.&) 16) OPERATOR(pg_catalog.>) 0 THEN
          RETURN v_hit;
        END IF;
        CONTINUE WHEN NOT FOUND;
      -- Only the first probes keep their locks. But on a standby, a conflict with recovery inside
      -- a block would end the connection, and not just the statement.
      ELSIF v_afresh IS NULL AND (v_count OPERATOR(pg_catalog.<=) 32 AND v_probe OPERATOR(pg_catalog.<=) 4 AND NOT ($2 OPERATOR(pg_catalog.&) N) OPERATOR(pg_catalog.>) 0 OR pg_catalog.pg_is_in_recovery()) THEN
        v_hit := "app"."t_probes_1"($1, $2, v_probe, v_count, N);
      ELSE
        BEGIN
          IF v_afresh THEN
            PERFORM pg_catalog.set_config('plan_cache_mode', 'force_custom_plan', TRUE);
          END IF;
          v_hit := "app"."t_probes_1"($1, $2, v_probe, v_count, N);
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
      IF NOT ($2 OPERATOR(pg_catalog.&) 16) OPERATOR(pg_catalog.>) 0 AND v_hit.stage OPERATOR(pg_catalog.<>) 'renumbered' THEN
        RETURN v_hit;
      ELSIF v_hit.stage OPERATOR(pg_catalog.=) 'renumbered' THEN
        -- Another publication has come since this call began.
        IF NOT ($2 OPERATOR(pg_catalog.&) N) OPERATOR(pg_catalog.>) 0 THEN
          RETURN "app"."t_leaf_search"($1, $2 OPERATOR(pg_catalog.|) N);
        END IF;
        IF NOT ($2 OPERATOR(pg_catalog.&) 80) OPERATOR(pg_catalog.>) 0 THEN
          RETURN "app"."t_search_plain"($1, $2);
        END IF;
        SELECT 'unknown'::pg_catalog.text AS stage INTO v_hit;
        RETURN v_hit;
      END IF;
      v_hits := pg_catalog.array_append(v_hits, v_probe);
      v_first := v_hit;
      EXIT WHEN NOT ($2 OPERATOR(pg_catalog.&) 32) OPERATOR(pg_catalog.>) 0;
    END LOOP;
    EXIT WHEN v_hits IS NOT NULL AND NOT ($2 OPERATOR(pg_catalog.&) 32) OPERATOR(pg_catalog.>) 0 OR v_last;

    BEGIN
      IF v_tried IS NULL THEN
        -- The route has failed, so ask the seals where else to look. The number names this publication.
        v_tried := v_next;
        v_next := "app"."t_seal_probes"(N, $1, v_tried, "app"."t_seal_open"(N));
        CONTINUE WHEN v_next IS NOT NULL;
      ELSE
        -- No other leaf has the id, once the seals are found whole.
        v_next := "app"."t_seal_doubts"(N, pg_catalog.array_cat(v_tried, v_next));
        EXIT WHEN pg_catalog.cardinality(v_next) OPERATOR(pg_catalog.=) 0;
      END IF;
    EXCEPTION
      -- The store has been removed or changed, or the right to consult it.
      WHEN syntax_error_or_access_rule_violation OR internal_error OR object_not_in_prerequisite_state OR feature_not_supported THEN
        v_next := NULL;
    END;
    IF v_next IS NOT NULL AND (($2 OPERATOR(pg_catalog.&) 16) OPERATOR(pg_catalog.>) 0 OR NOT ($2 OPERATOR(pg_catalog.&) 64) OPERATOR(pg_catalog.>) 0 OR pg_catalog.cardinality(v_next) OPERATOR(pg_catalog.<=) 8) THEN
      -- Where seals are broken, or a branch is new, a leaf may have come that no cached plan knows.
      v_next := pg_catalog.array_remove(v_next, '0');
      IF pg_catalog.cardinality(v_next) OPERATOR(pg_catalog.>) 0 OR "app"."t_new_branches"() THEN
        v_doubted := v_next;
        v_next := pg_catalog.array_cat(v_next, '{4}'::pg_catalog.int2[]);
        v_afresh := TRUE;
      END IF;
      v_last := TRUE;
      CONTINUE;
    ELSIF v_next IS NULL THEN
      -- The seals may be those of another publication.
      IF NOT ($2 OPERATOR(pg_catalog.&) N) OPERATOR(pg_catalog.>) 0 THEN
        RETURN "app"."t_leaf_search"($1, $2 OPERATOR(pg_catalog.|) N);
      END IF;
    END IF;

    IF ($2 OPERATOR(pg_catalog.&) 64) OPERATOR(pg_catalog.>) 0 THEN
      SELECT 'unknown'::pg_catalog.text AS stage INTO v_hit;
      RETURN v_hit;
    END IF;
    -- The sweep is the parent query itself, so no mistake above can cost a row.
    PERFORM 1 FROM "app"."t" AS h WHERE FALSE;
    v_afresh := NULLIF("app"."t_new_branches"(), FALSE);
    v_next := '{5}'::pg_catalog.int2[];
    v_hits := NULL;
    v_last := TRUE;
  END LOOP;

  -- The snapshot is older than the locks that were taken above. If a leaf was truncated, rewritten or
  -- replaced in between, the snapshot sees none of its rows.
  IF v_last AND (v_hits IS NULL OR ($2 OPERATOR(pg_catalog.&) 32) OPERATOR(pg_catalog.>) 0) THEN
    IF "app"."t_recheck_outdated"() THEN
      IF NOT ($2 OPERATOR(pg_catalog.&) N) OPERATOR(pg_catalog.>) 0 THEN
        RETURN "app"."t_search_anew"($1, $2);
      END IF;
      SELECT 'outdated'::pg_catalog.text AS stage INTO v_hit;
      RETURN v_hit;
    END IF;
  END IF;
  IF v_hits IS NULL THEN
    RETURN NULL;
  ELSIF v_doubted IS NOT NULL THEN
    -- A new leaf may span several probes, and a write must not lose a row that moves within it.
    v_hits := pg_catalog.array_cat(v_hits, CASE WHEN v_hits OPERATOR(pg_catalog.&&) v_doubted THEN pg_catalog.array_cat(v_doubted, '{4}'::pg_catalog.int2[]) ELSE v_doubted END);
  END IF;
  IF ($2 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN
    -- The row that was found is the only one, unless its probe has a second.
    v_probe := v_hits[1];
    IF pg_catalog.cardinality(v_hits) OPERATOR(pg_catalog.=) 1 AND v_afresh IS NULL AND v_probe OPERATOR(pg_catalog.<=) 4 THEN
      v_hit := "app"."t_probes_1"($1, N, v_probe, v_count, N);
    ELSE
      v_hit := v_first;
    END IF;
    SELECT
      'found'::pg_catalog.text AS stage, 560040227184377459::pg_catalog.int8 AS numbering, v_hits AS hits,
      CASE WHEN pg_catalog.num_nulls(v_hit) OPERATOR(pg_catalog.=) 1 THEN ARRAY[v_first.h_row] END AS h_rows
    INTO v_hit;
    RETURN v_hit;
  END IF;
  SELECT 'found'::pg_catalog.text AS stage, 560040227184377459::pg_catalog.int8 AS numbering, v_hits AS hits INTO v_hit;
  RETURN v_hit;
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
DECLARE
  v_hit record;
BEGIN
  v_hit := "app"."t_leaf_search"($1, 2);
  IF pg_catalog.num_nulls(v_hit) OPERATOR(pg_catalog.=) 1 THEN
    RETURN;
  END IF;
  RETURN QUERY SELECT 'HISTORY'::pg_catalog.text, v_hit.h1, v_hit.h2;
END
$function$

CREATE OR REPLACE FUNCTION app.t_match(p_row app.t, p_id integer)
 RETURNS boolean
 LANGUAGE sql
 STABLE
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
SELECT ($1)."id" OPERATOR(pg_catalog.=) $2
  -- The rest is true for every row of the id. If the id is a constant, it also prunes.
  AND (
    NOT "app"."t_match_planning"(ARRAY[$2])
    OR "app"."t_match_within"(
      $1, ARRAY[$2], "app"."t_match_plan"(ARRAY[$2])
    )
  )
$function$

CREATE OR REPLACE FUNCTION app.t_match_anew(p_ids integer[])
 RETURNS record
 LANGUAGE plpgsql
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Being VOLATILE, this takes a new snapshot.
BEGIN
  RETURN "app"."t_write_find"($1);
END
$function$

CREATE OR REPLACE FUNCTION app.t_match_between(p_key anycompatible, p_ends anyarray)
 RETURNS boolean
 LANGUAGE sql
 IMMUTABLE
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
-- $2 has their ends. NULL is an open one.
SELECT
  ($2[1] IS NULL OR $1 OPERATOR(pg_catalog.>=) $2[1]) AND ($2[2] IS NULL OR $1 OPERATOR(pg_catalog.<) $2[2])
  OR pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 3 AND ($2[3] IS NULL OR $1 OPERATOR(pg_catalog.>=) $2[3]) AND ($2[4] IS NULL OR $1 OPERATOR(pg_catalog.<) $2[4])
  OR pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 5 AND ($2[5] IS NULL OR $1 OPERATOR(pg_catalog.>=) $2[5]) AND ($2[6] IS NULL OR $1 OPERATOR(pg_catalog.<) $2[6])
$function$

CREATE OR REPLACE FUNCTION app.t_match_between_more(p_key anycompatible, p_ends anyarray)
 RETURNS boolean
 LANGUAGE sql
 IMMUTABLE
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
-- $2 has their ends. NULL is an open one.
SELECT
  ($2[1] IS NULL OR $1 OPERATOR(pg_catalog.>=) $2[1]) AND ($2[2] IS NULL OR $1 OPERATOR(pg_catalog.<) $2[2])
  OR pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 3 AND ($2[3] IS NULL OR $1 OPERATOR(pg_catalog.>=) $2[3]) AND ($2[4] IS NULL OR $1 OPERATOR(pg_catalog.<) $2[4])
  OR pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 5 AND ($2[5] IS NULL OR $1 OPERATOR(pg_catalog.>=) $2[5]) AND ($2[6] IS NULL OR $1 OPERATOR(pg_catalog.<) $2[6])
  OR pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 7 AND ($2[7] IS NULL OR $1 OPERATOR(pg_catalog.>=) $2[7]) AND ($2[8] IS NULL OR $1 OPERATOR(pg_catalog.<) $2[8])
  OR pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 9 AND ($2[9] IS NULL OR $1 OPERATOR(pg_catalog.>=) $2[9]) AND ($2[10] IS NULL OR $1 OPERATOR(pg_catalog.<) $2[10])
  OR pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 11 AND ($2[11] IS NULL OR $1 OPERATOR(pg_catalog.>=) $2[11]) AND ($2[12] IS NULL OR $1 OPERATOR(pg_catalog.<) $2[12])
  OR pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 13 AND ($2[13] IS NULL OR $1 OPERATOR(pg_catalog.>=) $2[13]) AND ($2[14] IS NULL OR $1 OPERATOR(pg_catalog.<) $2[14])
  OR pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 15 AND ($2[15] IS NULL OR $1 OPERATOR(pg_catalog.>=) $2[15]) AND ($2[16] IS NULL OR $1 OPERATOR(pg_catalog.<) $2[16])
  OR pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 17 AND ($2[17] IS NULL OR $1 OPERATOR(pg_catalog.>=) $2[17]) AND ($2[18] IS NULL OR $1 OPERATOR(pg_catalog.<) $2[18])
  OR pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 19 AND ($2[19] IS NULL OR $1 OPERATOR(pg_catalog.>=) $2[19]) AND ($2[20] IS NULL OR $1 OPERATOR(pg_catalog.<) $2[20])
  OR pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 21 AND ($2[21] IS NULL OR $1 OPERATOR(pg_catalog.>=) $2[21]) AND ($2[22] IS NULL OR $1 OPERATOR(pg_catalog.<) $2[22])
  OR pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 23 AND ($2[23] IS NULL OR $1 OPERATOR(pg_catalog.>=) $2[23]) AND ($2[24] IS NULL OR $1 OPERATOR(pg_catalog.<) $2[24])
  OR pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 25 AND ($2[25] IS NULL OR $1 OPERATOR(pg_catalog.>=) $2[25]) AND ($2[26] IS NULL OR $1 OPERATOR(pg_catalog.<) $2[26])
$function$

CREATE OR REPLACE FUNCTION app.t_match_discard()
 RETURNS boolean
 LANGUAGE plpgsql
 STRICT
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Or the retry could get the same plan.
BEGIN
  DISCARD PLANS;
  RETURN TRUE;
END
$function$

CREATE OR REPLACE FUNCTION app.t_match_doubt(p_statement text)
 RETURNS text
 LANGUAGE plpgsql
 IMMUTABLE STRICT
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET plan_cache_mode TO 'force_generic_plan'
 SET array_nulls TO 'on'
 SET "DateStyle" TO 'ISO'
 SET extra_float_digits TO '1'
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- If the server rules out the planned leaves, the guard goes with them, and no function is told.
DECLARE
  v_text text := lower($1);
  v_is_clear bool := v_text !~ E'\x5c\x5c''|[$]([a-z_]\x5cw*)?[$]|/[*]([^*]|[*]+[^*/])*/[*]';
BEGIN
  -- Comments and strings go, unless an escape, a dollar quote or nesting could have them misread.
  IF v_is_clear AND v_text ~ '''|--|/[*]' THEN
    v_text := regexp_replace(v_text, E'("[^"]*")|''[^'']*''|--[^\x5cn\x5cr]*|/[*]([^*]|[*]+[^*/])*[*]+/', E' \x5c1', 'g');
  END IF;
  IF v_text !~ E'\x5cm(where|on)\x5cM.*(\x5cmt)[^(,]*_match(_many)?"?\x5cs*[(]\x5cs*' THEN
    RETURN 'it is not in a WHERE or an ON of the statement itself';
  ELSIF v_text ~ E'(\x5cmt)[^(,]*_match(_many)?"?\x5cs*[(]\x5cs*((new|old)\x5cM|[^,"]*[(:])|\x5cmreturning\x5cM[^)]*(\x5cmt)[^(,]*_match(_many)?"?\x5cs*[(]\x5cs*' THEN
    RETURN 'its first argument is not a row that the statement reads from the table';
  ELSIF v_text ~ E'_match(_many)?"?\x5cs*[(].*\x5cmor\x5cM.*_match(_many)?"?\x5cs*[(]' THEN
    RETURN 'an OR stands between two conditions; give all the ids to one';
  ELSIF v_text ~ E'(\x5cmdeclare\x5cM|at_open|over cursor)' AND v_text ~ E'\x5cmfor\x5cs+(update|share|no|key)\x5cM' THEN
    RETURN 'WHERE CURRENT OF would need every leaf in the cursor';
  ELSIF v_text !~ E'(\x5cmat)(?!\x5cw)|\x5cmnatural\x5cM' THEN
    RETURN NULL;
  END IF;
  -- The key may stand only in lists from which no test can follow. Each ends at a mark.
  v_text := regexp_replace(v_text, E'\x5cm(from|where|on|using|having)\x5cM|([(]|\x5cm(union|intersect|except|all|distinct))\x5cs*select\x5cM', chr(1), 'g');
  IF v_text !~ E'[(]\x5cs*with\x5cM' AND v_is_clear THEN
    v_text := regexp_replace(v_text, E'(^|[\x5cs");])(select|returning|by|into|set)\x5cs([^\x5cx01()]|[(][^\x5cx01()]*[)])*', '', 'g');
  END IF;
  RETURN CASE WHEN v_text ~ E'(\x5cmat)(?!\x5cw)|\x5cmnatural\x5cM' THEN 'the statement names the partition key in a test or a subquery' END;
END
$function$

CREATE OR REPLACE FUNCTION app.t_match_guard(p_ids integer[], p_plan jsonb, p_at_start boolean)
 RETURNS boolean
 LANGUAGE plpgsql
 STABLE
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
<<guard>>
DECLARE
  v_found record;
  v_pins pg_catalog.text;
  v_outside pg_catalog.bool := TRUE;
  v_made pg_catalog.text := ($2 OPERATOR(pg_catalog.->>) 'made');
  -- The last few plans that have called this as they started. Such a plan does so each time.
  v_started pg_catalog.text := pg_catalog.current_setting('leafprobe.started', TRUE);
BEGIN
  IF $3 THEN
    v_started := pg_catalog.set_config('leafprobe.started', pg_catalog.left(pg_catalog.concat(v_made, v_started), N), TRUE);
  ELSIF pg_catalog.strpos(v_started, v_made) OPERATOR(pg_catalog.>) 0 THEN
    RETURN TRUE;
  END IF;
  IF pg_catalog.pg_current_xact_id_if_assigned() IS NULL
    AND ($2 OPERATOR(pg_catalog.->>) 'sure under') OPERATOR(pg_catalog.=) pg_catalog.concat(pg_catalog.pg_current_snapshot(), pg_catalog.timestamptz_send(pg_catalog.now()))
  THEN
    RETURN TRUE;
  END IF;

  v_found := "app"."t_write_find"($1);
  IF v_found.probes OPERATOR(pg_catalog.<@) ($2 OPERATOR(pg_catalog.->>) 'probes')::pg_catalog.int2[]
    AND v_found.numbering OPERATOR(pg_catalog.=) ($2 OPERATOR(pg_catalog.->>) 'numbering')::pg_catalog.int8
  THEN
    RETURN TRUE;
  END IF;
  -- Something has changed, so look at the rows themselves.
  IF ($2 OPERATOR(pg_catalog.->>) 'key') OPERATOR(pg_catalog.=) 'N' THEN
    v_pins := CASE WHEN v_found.probes IS NOT NULL THEN v_found.pins END;
    v_outside := EXISTS (
      SELECT 1 FROM "app"."t_gather"($1, guard.v_pins) AS h
      WHERE (
        ($2 OPERATOR(pg_catalog.->>) 'null') IS NOT NULL AND h."at" IS NULL
        OR ($2 OPERATOR(pg_catalog.->>) 'first ends') IS NOT NULL AND "app"."t_match_between"(h."at", "app"."t_match_values"(($2 OPERATOR(pg_catalog.->>) 'first ends'), ARRAY[CASE WHEN FALSE THEN h."at" END]))
        OR ($2 OPERATOR(pg_catalog.->>) 'more ends') IS NOT NULL AND "app"."t_match_between_more"(h."at", "app"."t_match_values"(($2 OPERATOR(pg_catalog.->>) 'more ends'), ARRAY[CASE WHEN FALSE THEN h."at" END]))
      ) IS NOT TRUE AND 'app.t'::pg_catalog.regclass IS NOT NULL
    );
    IF NOT v_outside AND "app"."t_recheck_outdated"() THEN
      v_outside := EXISTS (
        SELECT 1 FROM "app"."t_gather_anew"($1) AS h
        WHERE (
          ($2 OPERATOR(pg_catalog.->>) 'null') IS NOT NULL AND h."at" IS NULL
          OR ($2 OPERATOR(pg_catalog.->>) 'first ends') IS NOT NULL AND "app"."t_match_between"(h."at", "app"."t_match_values"(($2 OPERATOR(pg_catalog.->>) 'first ends'), ARRAY[CASE WHEN FALSE THEN h."at" END]))
          OR ($2 OPERATOR(pg_catalog.->>) 'more ends') IS NOT NULL AND "app"."t_match_between_more"(h."at", "app"."t_match_values"(($2 OPERATOR(pg_catalog.->>) 'more ends'), ARRAY[CASE WHEN FALSE THEN h."at" END]))
        ) IS NOT TRUE AND 'app.t'::pg_catalog.regclass IS NOT NULL
      );
    END IF;
  END IF;
  RETURN NOT "app"."t_match_retry"(v_outside);
END
$function$

CREATE OR REPLACE FUNCTION app.t_match_many(p_row app.t, p_ids integer[])
 RETURNS boolean
 LANGUAGE sql
 STABLE
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
-- Beside the statement's own = ANY, an index scan would try each pair of ids. An OR it cannot use,
-- though a bitmap scan can. And the planner compares no pairs for a clause that is not immutable.
SELECT (($1)."id" OPERATOR(pg_catalog.=) ANY($2) OR ($1)."id" IS NULL AND ($1)."id" IS NOT NULL AND pg_catalog.now() IS NULL)
  -- The rest is true for every row of the id. If the id is a constant, it also prunes.
  AND (
    NOT "app"."t_match_planning"($2)
    OR "app"."t_match_within"(
      $1, $2, "app"."t_match_plan"($2)
    )
  )
$function$

CREATE OR REPLACE FUNCTION app.t_match_plan(p_ids integer[])
 RETURNS jsonb
 LANGUAGE plpgsql
 IMMUTABLE
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- It is IMMUTABLE so that its answer is a constant to the planner. NULL means all leaves.
DECLARE
  v_found record;
  v_fresh record;
  v_probes pg_catalog.int2[];
  v_stack pg_catalog.text;
BEGIN
  IF pg_catalog.row_security_active('app.t'::pg_catalog.regclass) THEN
    PERFORM 1 FROM pg_catalog.pg_policy AS p
    WHERE p.polrelid OPERATOR(pg_catalog.=) 'app.t'::pg_catalog.regclass
      AND pg_catalog.pg_get_expr(p.polqual, p.polrelid) OPERATOR(pg_catalog.~) E'(\x5cmat)(?!\x5cw)|[.][*]';
    IF FOUND THEN
      RETURN NULL;
    END IF;
  END IF;
  GET DIAGNOSTICS v_stack = PG_CONTEXT;
  IF pg_catalog.split_part(v_stack, E'\n', 3) OPERATOR(pg_catalog.=) '' THEN
    v_found := "app"."t_match_anew"($1);
    IF v_found.outdated THEN
      v_found := "app"."t_match_anew"($1);
    END IF;
    v_probes := v_found.probes;
  ELSE
    -- A function's statement is planned under its caller's snapshot. It runs under that, or a new one.
    v_found := "app"."t_write_find"($1);
    v_probes := v_found.probes;
    IF v_probes IS NOT NULL AND (pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL OR pg_catalog.pg_is_in_recovery() OR pg_catalog.pg_current_snapshot()::pg_catalog.text OPERATOR(pg_catalog.<>) (
      SELECT fresh.snapshot FROM "app"."t_list_snapshot"() AS fresh
    )) THEN
      v_fresh := "app"."t_match_anew"($1);
      v_probes := CASE WHEN v_fresh.probes IS NOT NULL AND v_fresh.numbering OPERATOR(pg_catalog.=) v_found.numbering THEN pg_catalog.array_cat(v_probes, v_fresh.probes) END;
    END IF;
  END IF;
  RETURN "app"."t_match_regions"(
    v_found.numbering, v_probes, CASE
      WHEN pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL OR pg_catalog.pg_is_in_recovery() OR pg_catalog.row_security_active('app.t'::pg_catalog.regclass) THEN ''
      ELSE pg_catalog.concat(v_found.snapshot, pg_catalog.timestamptz_send(pg_catalog.now()))
    END
  );
END
$function$

CREATE OR REPLACE FUNCTION app.t_match_planning(p_ids integer[])
 RETURNS boolean
 LANGUAGE plpgsql
 IMMUTABLE
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET plan_cache_mode TO 'force_generic_plan'
 SET array_nulls TO 'on'
 SET "DateStyle" TO 'ISO'
 SET extra_float_digits TO '1'
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Neither answer changes what the condition means.
DECLARE
  v_text text;
  v_prepared text;
  v_kept bool;  -- whether a plan for a constant id could be run again
BEGIN
  GET DIAGNOSTICS v_text = PG_CONTEXT;
  IF NOT pg_catalog.split_part(v_text, E'\n', 2) OPERATOR(pg_catalog.~) E'^[^(]*_match(_many)?\x5cM[^(0-9]*$' THEN
    RETURN FALSE;
  ELSIF split_part(v_text, E'\n', 3) <> '' THEN
    -- The stack has the statement in double quotes, and a word that is a common name for a key.
    v_text := regexp_replace(array_to_string((string_to_array(v_text, E'\n'))[3:], E'\n'), '"', ' ');
    v_text := regexp_replace(v_text, E' line \x5cd+ at ', ' at_', 'g');
    v_kept := v_text ~* E'_match(_many)?"?\x5cs*[(][^,]*,(?![^,)]*[^\x5cw$''][$]\x5cd|[$]\x5cd|(\x5cs|[([]|array\x5cM|cast\x5cM|\x5cw+\x5cs*=>)*[a-z_"][\x5cw."]*(\x5cs*(::|[],)])|\x5cs+as\x5cM))';
  ELSE
    v_text := current_query();
    IF strpos(lower(v_text), 'execute') > 0 OR v_text ~* E'_match(_many)?"?\x5cs*[(][^,]*,(?![^,)]*[^\x5cw$''][$]\x5cd|[$]\x5cd)' THEN
      SELECT string_agg(kept.statement, ';') INTO v_prepared FROM pg_prepared_statements AS kept
      WHERE kept.statement = v_text OR kept.from_sql AND strpos(lower(v_text), lower(kept.name)) > 0;
      v_text := concat(v_text, ';', NULLIF(v_prepared, v_text));
      v_kept := v_prepared ~* E'_match(_many)?"?\x5cs*[(][^,]*,(?![^,)]*[^\x5cw$''][$]\x5cd|[$]\x5cd)';
    END IF;
  END IF;
  -- A subquery may read a view, and so rows that the caller's search cannot see.
  IF row_security_active('app.t'::regclass) AND v_text ~* E'[(]\x5cs*(select|table|with)\x5cM' THEN
    RETURN FALSE;
  END IF;
  -- Should a plan have no guard after all, it must not be one that is kept.
  RETURN v_kept IS NOT TRUE AND "app"."t_match_doubt"(v_text) IS NULL;
END
$function$

CREATE OR REPLACE FUNCTION app.t_match_regions(p_numbering bigint, p_probes smallint[], p_snapshot text)
 RETURNS jsonb
 LANGUAGE plpgsql
 STABLE STRICT
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET plan_cache_mode TO 'force_generic_plan'
 SET array_nulls TO 'on'
 SET "DateStyle" TO 'ISO'
 SET extra_float_digits TO '1'
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- It adds the leaves that take new rows, or each new row of a busy id would fail a statement.
DECLARE
  v_numbers int4[] := ('{"{2,3}"}'::text[])[
    1 + width_bucket(date_part('epoch', statement_timestamp()), '{}'::float8[])
  ];
  v_number int4;
  v_more int4[];
  v_region jsonb;
  v_ends text[] := '{}';  -- two for each stretch
  v_end text;  -- where the last one may be continued
  v_plan jsonb := jsonb_build_object(
    'key', N, 'numbering', $1, 'probes', $2::text, 'sure under', $3, 'made', timestamptz_send(clock_timestamp())
  );
BEGIN
  IF $1 <> N OR 0 = ANY($2) THEN
    RETURN NULL;
  END IF;
  FOREACH v_number IN ARRAY $2 LOOP
    v_more := ('{"{2}","{3}","{0,1}","{0,1,3}"}'::text[])[v_number];
    IF v_more IS NULL THEN
      RETURN NULL;
    END IF;
    v_numbers := v_more || v_numbers;
  END LOOP;
  IF cardinality($2) > 1 THEN
    v_numbers := ARRAY(SELECT DISTINCT unnest(v_numbers) ORDER BY 1);
  END IF;

  FOREACH v_number IN ARRAY v_numbers LOOP
    v_region := '[{"listed":[],"null":true},{"low":null,"high":"2026-01-01 00:00:00+00"},{"low":"2026-01-01 00:00:00+00","high":"2026-01-02 00:00:00+00"},{"low":"2026-01-02 00:00:00+00","high":null}]'::jsonb -> v_number;
    IF v_region ->> 'low' = v_end AND v_region -> 'gap' IS NULL THEN
      v_ends := trim_array(v_ends, 1) || (v_region ->> 'high');
    ELSIF v_region -> 'low' IS NOT NULL THEN
      v_ends := v_ends || (v_region ->> 'low') || (v_region ->> 'high');
    END IF;
    v_end := CASE WHEN v_region -> 'gap' IS NULL THEN v_region ->> 'high' END;
    IF v_region -> 'null' IS NOT NULL THEN
      v_plan := v_plan || '{"null": true}';
    END IF;
  END LOOP;

  IF cardinality(v_ends) > 6 THEN
    IF cardinality(v_ends) > 32 THEN
      RETURN NULL;
    END IF;
    v_plan := v_plan || jsonb_build_object('more ends', v_ends[7:]::text);
  END IF;
  v_plan := v_plan || jsonb_build_object('first ends', NULLIF(v_ends[1:6], '{}')::text);
  RETURN v_plan;
END
$function$

CREATE OR REPLACE FUNCTION app.t_match_retry(p_needed boolean)
 RETURNS boolean
 LANGUAGE plpgsql
 STABLE STRICT
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- A row can also leave the planned part of a leaf that has grown, while the statement waits for it.
BEGIN
  IF $1 THEN
    PERFORM "app"."t_match_discard"();
    RAISE serialization_failure USING
      MESSAGE = 'a row of app.t has appeared outside the partitions that this statement was planned for',
      HINT = 'Retry the transaction.';
  END IF;
  RETURN FALSE;
END
$function$

CREATE OR REPLACE FUNCTION app.t_match_values(p_text text, p_like anyarray)
 RETURNS anyarray
 LANGUAGE plpgsql
 IMMUTABLE STRICT
 SET array_nulls TO 'on'
 SET "DateStyle" TO 'ISO'
 SET extra_float_digits TO '1'
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- The planner would not fold a cast to a time. These values read the same under any settings.
BEGIN
  RETURN $1;
END
$function$

CREATE OR REPLACE FUNCTION app.t_match_within(p_row app.t, p_ids integer[], p_plan jsonb)
 RETURNS boolean
 LANGUAGE sql
 STABLE
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
SELECT (($3 OPERATOR(pg_catalog.->>) 'key') OPERATOR(pg_catalog.=) 'N') IS NOT TRUE OR (
  ($3 OPERATOR(pg_catalog.->>) 'null') IS NOT NULL AND ($1)."at" IS NULL
  OR ($3 OPERATOR(pg_catalog.->>) 'first ends') IS NOT NULL AND "app"."t_match_between"(($1)."at", "app"."t_match_values"(($3 OPERATOR(pg_catalog.->>) 'first ends'), ARRAY[CASE WHEN FALSE THEN ($1)."at" END]))
  OR ($3 OPERATOR(pg_catalog.->>) 'more ends') IS NOT NULL AND "app"."t_match_between_more"(($1)."at", "app"."t_match_values"(($3 OPERATOR(pg_catalog.->>) 'more ends'), ARRAY[CASE WHEN FALSE THEN ($1)."at" END]))
  -- A row with no id must not make the condition FALSE.
  OR NULL
  -- This arm is never true, and the planner prunes as if it were not there. No index scan can use an OR.
  OR "app"."t_match_retry"(($1)."id" OPERATOR(pg_catalog.=) ANY($2))
    -- The server runs this as the statement starts, to prune by it, whatever the shape of the plan.
    AND (($1)."at" OPERATOR(pg_catalog.=) CASE WHEN "app"."t_match_guard"($2, $3, ROW(0, 1) OPERATOR(pg_catalog.>) ROW(0, 0)) THEN NULL WHEN FALSE THEN ($1)."at" END OR ($1)."at" IS NULL)
    AND ($1)."at" IS NULL AND ($1)."at" IS NOT NULL
)
-- A plan of one leaf does not prune again. From these two, the planner derives a test that comes
-- before the scan, even on the inner side of an outer join.
AND (($1)."id" OPERATOR(pg_catalog.=) ($1)."id") OPERATOR(pg_catalog.=) "app"."t_match_guard"($2, $3, ROW(0, 0) OPERATOR(pg_catalog.>) ROW(0, 0))
AND (($1)."id" OPERATOR(pg_catalog.=) ($1)."id") OPERATOR(pg_catalog.=) (pg_catalog.pg_backend_pid() IS NOT NULL)
$function$

CREATE OR REPLACE FUNCTION app.t_new_branches()
 RETURNS boolean
 LANGUAGE plpgsql
 STABLE STRICT
AS $function$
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
$function$

CREATE OR REPLACE FUNCTION app.t_orm_cast(p_value anycompatible, p_like anyelement)
 RETURNS anyelement
 LANGUAGE plpgsql
 IMMUTABLE
 SET array_nulls TO 'on'
 SET "DateStyle" TO 'ISO'
 SET extra_float_digits TO '1'
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
BEGIN
  $0 := $1;
  RETURN $0;
EXCEPTION WHEN data_exception THEN
  RETURN NULL;
END
$function$

CREATE OR REPLACE FUNCTION app.t_orm_fits(p_row anyelement, p_values anycompatiblearray, p_columns text[])
 RETURNS boolean
 LANGUAGE plpgsql
 IMMUTABLE
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- An ORM goes by what it saw up to half a minute ago, and perhaps under another search_path.
BEGIN
  IF pg_catalog.pg_typeof($1) OPERATOR(pg_catalog.=) pg_catalog.to_regtype('"app"."t"')
    AND $3 OPERATOR(pg_catalog.=) '{"id"}'::pg_catalog.text[]
    AND pg_catalog.pg_typeof($2[1]) OPERATOR(pg_catalog.=) ANY(E'{"\x5c"pg_catalog\x5c".\x5c"int4\x5c"","int2","int4","int8","numeric"}'::pg_catalog.regtype[])
  THEN
    -- This fails if the table has been made anew, or if a key has another name.
    PERFORM "app"."t_row_prefixes"(h.*), h."at"
    FROM "app"."t" AS h WHERE FALSE;
    RETURN TRUE;
  END IF;
  RETURN FALSE;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name OR feature_not_supported THEN
  RETURN FALSE;
END
$function$

CREATE OR REPLACE FUNCTION app.t_orm_match(p_row anyelement, p_values anycompatiblearray, p_columns text[], p_scope text[])
 RETURNS boolean
 LANGUAGE sql
 STABLE
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
-- The first call is folded in any plan, so the second's body is parsed only for the right table.
SELECT NOT "app"."t_orm_fits"(CASE WHEN FALSE THEN $1 END, CASE WHEN FALSE THEN $2 END, $3)
  OR "app"."t_orm_within"($1, $2, $3, $4)
$function$

CREATE OR REPLACE FUNCTION app.t_orm_offer(p_row app.t)
 RETURNS boolean
 LANGUAGE sql
 STABLE
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
-- An uninstall drops this first, and the others once no program remembers them.
SELECT TRUE
$function$

CREATE OR REPLACE FUNCTION app.t_orm_plan(p_ids integer[])
 RETURNS jsonb
 LANGUAGE plpgsql
 IMMUTABLE STRICT
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- NULL means all leaves. Being STRICT, it also says so of a value that did not convert.
DECLARE
  v_found record;
  v_stack pg_catalog.text;
BEGIN
  GET DIAGNOSTICS v_stack = PG_CONTEXT;
  IF NOT pg_catalog.split_part(v_stack, E'\n', 2) OPERATOR(pg_catalog.~) E'^[^(]*\x5cmt_orm_within\x5cM[^(0-9]*$' THEN
    RETURN NULL;
  END IF;
  IF pg_catalog.row_security_active('app.t'::pg_catalog.regclass) THEN
    PERFORM 1 FROM pg_catalog.pg_policy AS p
    WHERE p.polrelid OPERATOR(pg_catalog.=) 'app.t'::pg_catalog.regclass
      AND pg_catalog.pg_get_expr(p.polqual, p.polrelid) OPERATOR(pg_catalog.~) E'(\x5cmat)(?!\x5cw)|[.][*]';
    IF FOUND THEN
      RETURN NULL;
    END IF;
  END IF;
  v_found := "app"."t_match_anew"($1);
  IF v_found.outdated THEN
    v_found := "app"."t_match_anew"($1);
  END IF;
  RETURN "app"."t_match_regions"(
    v_found.numbering, v_found.probes, CASE
      WHEN pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL OR pg_catalog.pg_is_in_recovery() OR pg_catalog.row_security_active('app.t'::pg_catalog.regclass) THEN ''
      ELSE pg_catalog.concat(v_found.snapshot, pg_catalog.timestamptz_send(pg_catalog.now()))
    END
  );
EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name OR feature_not_supported THEN
  RETURN NULL;
END
$function$

CREATE OR REPLACE FUNCTION app.t_orm_rows(p_row anyelement, p_values anycompatiblearray, p_columns text[], p_scope text[])
 RETURNS SETOF anyelement
 LANGUAGE plpgsql
 STABLE ROWS 1
AS $function$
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
      RETURN QUERY SELECT h.* FROM "app"."t_every_row"("app"."t_orm_cast"($2[1], NULL::pg_catalog.int4)) AS h
      WHERE 'app.t'::pg_catalog.regclass IS NOT NULL;
      IF FOUND OR pg_catalog.num_nulls("app"."t_orm_cast"($2[1], NULL::pg_catalog.int4)) OPERATOR(pg_catalog.=) 0 THEN
        RETURN;
      END IF;
    EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name OR feature_not_supported THEN
      NULL;
    END;
  END IF;
  RETURN QUERY EXECUTE pg_catalog.format('SELECT h.* FROM %s AS h WHERE h.%I = $1', pg_catalog.pg_typeof($1), $3[1]) USING $2[1];
END
$function$

CREATE OR REPLACE FUNCTION app.t_orm_within(p_row anyelement, p_values anycompatiblearray, p_columns text[], p_scope text[])
 RETURNS boolean
 LANGUAGE sql
 STABLE
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
SELECT "app"."t_match_within"(
  $1, "app"."t_orm_cast"($2, NULL::pg_catalog.int4[]), "app"."t_orm_plan"("app"."t_orm_cast"($2, NULL::pg_catalog.int4[]))
)
$function$

CREATE OR REPLACE FUNCTION app.t_probes_1(p_id integer, p_wanted integer, p_probe smallint, p_probes integer, p_numbering bigint)
 RETURNS record
 LANGUAGE plpgsql
 STABLE STRICT
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- A probe is the parent query with a leaf's bounds, so the planner prunes to that leaf. The arm
-- that is never true keeps it from taking an index on the key for the one on the id.
DECLARE
  v_hit record;
BEGIN
  IF $5 OPERATOR(pg_catalog.<>) N THEN
    SELECT 'renumbered'::pg_catalog.text AS stage INTO v_hit;
    RETURN v_hit;
  END IF;
  IF $3 OPERATOR(pg_catalog.<) 3 THEN
    IF $3 OPERATOR(pg_catalog.<) 2 THEN
      -- probe 1, leaves: "app"."jan_1"
      SELECT 'likely'::pg_catalog.text AS stage, $4 AS probes, h.tableoid::pg_catalog.regclass AS leaf,
        CASE WHEN ($2 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN COALESCE(h.*) END AS h_row, h."id" AS h1, h."at" AS h2
      INTO v_hit
      FROM "app"."t" AS h
      WHERE h."id" OPERATOR(pg_catalog.=) $1
        AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00'
          OR h."at" IS NULL AND h."at" IS NOT NULL)
      LIMIT 1 OFFSET (($2 OPERATOR(pg_catalog.&) N) OPERATOR(pg_catalog.>) 0)::pg_catalog.int4;
    ELSE
      -- probe 2, leaves: "app"."later"
      SELECT 'likely'::pg_catalog.text AS stage, $4 AS probes, h.tableoid::pg_catalog.regclass AS leaf,
        CASE WHEN ($2 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN COALESCE(h.*) END AS h_row, h."id" AS h1, h."at" AS h2
      INTO v_hit
      FROM "app"."t" AS h
      WHERE h."id" OPERATOR(pg_catalog.=) $1
        AND (h."at" OPERATOR(pg_catalog.>=) '2026-01-02 00:00:00+00'
          OR h."at" IS NULL AND h."at" IS NOT NULL)
      LIMIT 1 OFFSET (($2 OPERATOR(pg_catalog.&) N) OPERATOR(pg_catalog.>) 0)::pg_catalog.int4;
    END IF;
  ELSIF $3 OPERATOR(pg_catalog.<) 4 THEN
    -- remainder 3
    SELECT 'remainder'::pg_catalog.text AS stage, $4 AS probes, h.tableoid::pg_catalog.regclass AS leaf,
      CASE WHEN ($2 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN COALESCE(h.*) END AS h_row, h."id" AS h1, h."at" AS h2
    INTO v_hit
    FROM "app"."t" AS h
    WHERE h."id" OPERATOR(pg_catalog.=) $1
      AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00') OR h."at" IS NULL
        OR h."at" IS NULL AND h."at" IS NOT NULL)
    LIMIT 1 OFFSET (($2 OPERATOR(pg_catalog.&) N) OPERATOR(pg_catalog.>) 0)::pg_catalog.int4;
  ELSIF $3 OPERATOR(pg_catalog.<) 5 THEN
    -- remainder 4, leaves: "app"."later"
    SELECT 'remainder'::pg_catalog.text AS stage, $4 AS probes, h.tableoid::pg_catalog.regclass AS leaf,
      CASE WHEN ($2 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN COALESCE(h.*) END AS h_row, h."id" AS h1, h."at" AS h2
    INTO v_hit
    FROM "app"."t" AS h
    WHERE h."id" OPERATOR(pg_catalog.=) $1
      AND (NOT (h."at" OPERATOR(pg_catalog.>=) '2026-01-01 00:00:00+00' AND h."at" OPERATOR(pg_catalog.<) '2026-01-02 00:00:00+00') OR h."at" IS NULL
        OR h."at" IS NULL AND h."at" IS NOT NULL)
    LIMIT 1 OFFSET (($2 OPERATOR(pg_catalog.&) N) OPERATOR(pg_catalog.>) 0)::pg_catalog.int4;
  ELSE
    -- sweep 5
    SELECT 'sweep'::pg_catalog.text AS stage, $4 AS probes, h.tableoid::pg_catalog.regclass AS leaf,
      CASE WHEN ($2 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN COALESCE(h.*) END AS h_row, h."id" AS h1, h."at" AS h2
    INTO v_hit
    FROM "app"."t" AS h
    WHERE h."id" OPERATOR(pg_catalog.=) $1
    LIMIT 1;
  END IF;
  IF FOUND THEN
    RETURN v_hit;
  END IF;
  RETURN NULL;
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
DECLARE
  v_hit record;
BEGIN
  IF pg_catalog.num_nulls($1) OPERATOR(pg_catalog.>) 0 THEN
    RETURN;
  END IF;
  v_hit := "app"."t_leaf_search"($1, 4);
  IF pg_catalog.num_nulls(v_hit) OPERATOR(pg_catalog.=) 1 THEN
    RETURN;
  END IF;
  RETURN QUERY SELECT 'HISTORY'::pg_catalog.text, v_hit.leaf, v_hit.stage, v_hit.probes, NULL::pg_catalog.timestamptz;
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
$function$

CREATE OR REPLACE FUNCTION app.t_row_dropped(p_table regclass)
 RETURNS integer
 LANGUAGE plpgsql
 IMMUTABLE STRICT
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET plan_cache_mode TO 'force_generic_plan'
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET jit TO 'off'
AS $function$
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
$function$

CREATE OR REPLACE FUNCTION app.t_row_prefixes(p_row app.t)
 RETURNS text[]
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
$function$

CREATE OR REPLACE FUNCTION app.t_row_type()
 RETURNS app.t
 LANGUAGE plpgsql
 IMMUTABLE STRICT
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
BEGIN
  RETURN NULL;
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
    IF (v_changes ->> 'probes' = '{}' AND (v_changes -> 'newest')::int8 < v_oldest) IS NOT TRUE
      OR "app"."t_new_branches"()
    THEN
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

CREATE OR REPLACE FUNCTION app.t_search_anew(p_id integer, p_wanted integer)
 RETURNS record
 LANGUAGE plpgsql
 STRICT
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Being VOLATILE, this takes a new snapshot for each statement.
DECLARE
  v_hit record;
BEGIN
  FOR v_attempt IN 1 .. 5 LOOP
    EXIT WHEN ($2 OPERATOR(pg_catalog.&) N) OPERATOR(pg_catalog.>) 0;
    v_hit := "app"."t_leaf_search"($1, $2 OPERATOR(pg_catalog.|) N);
    IF pg_catalog.num_nulls(v_hit) OPERATOR(pg_catalog.=) 1 THEN
      RETURN NULL;
    ELSIF v_hit.stage OPERATOR(pg_catalog.<>) 'outdated' THEN
      RETURN v_hit;
    END IF;
  END LOOP;
  -- The first call takes the locks, so that the second's snapshot is younger.
  v_hit := "app"."t_search_plain"($1, $2);
  RETURN "app"."t_search_plain"($1, $2);
END
$function$

CREATE OR REPLACE FUNCTION app.t_search_plain(p_id integer, p_wanted integer)
 RETURNS record
 LANGUAGE plpgsql
 STABLE STRICT
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
DECLARE
  v_hit record;
BEGIN
  EXECUTE pg_catalog.concat(
    'SELECT ''sweep''::pg_catalog.text AS stage, 1 AS probes',
    CASE WHEN ($2 OPERATOR(pg_catalog.&) 4) OPERATOR(pg_catalog.>) 0 THEN ', h.tableoid::pg_catalog.regclass AS leaf' END,
    CASE WHEN ($2 OPERATOR(pg_catalog.&) 1) OPERATOR(pg_catalog.>) 0 THEN ', COALESCE(h.*) AS h_row' END,
    CASE WHEN ($2 OPERATOR(pg_catalog.&) 2) OPERATOR(pg_catalog.>) 0 THEN ', h."id" AS h1' END,
    CASE WHEN ($2 OPERATOR(pg_catalog.&) 2) OPERATOR(pg_catalog.>) 0 THEN ', h."at" AS h2' END,
    ' FROM "app"."t" AS h WHERE h."id" OPERATOR(pg_catalog.=) $1 LIMIT 1'
  ) INTO v_hit USING $1;
  IF v_hit.stage IS NOT NULL THEN
    RETURN v_hit;
  END IF;
  RETURN NULL;
END
$function$

CREATE OR REPLACE FUNCTION app.t_write_find(p_ids integer[])
 RETURNS record
 LANGUAGE plpgsql
 STABLE
 SET plan_cache_mode TO 'force_generic_plan'
 SET enable_partition_pruning TO 'on'
 SET jit TO 'off'
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
AS $function$
-- Published by leafprobe. The next publication overwrites any change.
#variable_conflict use_column
-- Its pins are NULL if only the plain statement will do.
<<finder>>
DECLARE
  v_hit record;
  v_next pg_catalog.int2[] := '{}';
  v_ids pg_catalog.int4 := 0;  -- how many were found
  v_outdated pg_catalog.bool;
  v_open pg_catalog.int2[];
  v_probe pg_catalog.int2;
BEGIN
  IF pg_catalog.array_dims($1) OPERATOR(pg_catalog.<>) '[1:1]' THEN
    $1 := ARRAY(
      SELECT given.id FROM (SELECT DISTINCT pg_catalog.unnest($1) AS id) AS given
      WHERE pg_catalog.num_nulls(given.id) OPERATOR(pg_catalog.=) 0
      ORDER BY 1
    );
  END IF;
  IF pg_catalog.cardinality($1) OPERATOR(pg_catalog.>) 8 THEN
    -- For many ids, probing would rule out too few of the leaves that the seals leave.
    BEGIN
      v_next := ARRAY(
        SELECT DISTINCT pg_catalog.unnest(COALESCE("app"."t_seal_probes"(N, asked.id, '{}', '{}'), '{0}'))
        FROM (SELECT pg_catalog.unnest($1) AS id) AS asked
      );
      v_open := "app"."t_seal_open"(N);
      IF v_open IS NULL OR pg_catalog.array_remove("app"."t_seal_doubts"(N, '{}'), '0') OPERATOR(pg_catalog.=) '{}' IS NOT TRUE THEN
        v_next := NULL;
      END IF;
    EXCEPTION
      -- The store has been removed or changed, or the right to consult it.
      WHEN syntax_error_or_access_rule_violation OR internal_error OR object_not_in_prerequisite_state OR feature_not_supported THEN
        v_next := NULL;
    END;
    IF v_next IS NULL THEN
      v_next := '{}';
    ELSE
      -- Of the others, only those that have rows: one that pins just the top level would keep the
      -- server from pruning any level below.
      FOREACH v_probe IN ARRAY v_open LOOP
        v_next := pg_catalog.array_cat(v_next, ARRAY(
          SELECT finder.v_probe FROM "app"."t_gather"($1, "app"."t_write_pins"(N, ARRAY[v_probe])) LIMIT 1
        ));
      END LOOP;
      v_outdated := "app"."t_recheck_outdated"();
      $1 := '{}';
    END IF;
  END IF;
  FOR n IN 1 .. COALESCE(pg_catalog.cardinality($1), 0) LOOP
    v_hit := "app"."t_leaf_search"($1[n], N);
    CONTINUE WHEN pg_catalog.num_nulls(v_hit) OPERATOR(pg_catalog.=) 1;
    v_outdated := v_hit.stage OPERATOR(pg_catalog.=) 'outdated';
    IF v_hit.stage OPERATOR(pg_catalog.=) 'found' THEN
      -- The numbers of another publication mean nothing here.
      v_outdated := v_hit.numbering OPERATOR(pg_catalog.<>) N;
      v_next := pg_catalog.array_cat(v_next, v_hit.hits);
      v_ids := v_ids OPERATOR(pg_catalog.+) 1;
      CONTINUE WHEN NOT v_outdated;
    END IF;
    v_next := NULL;
    EXIT;
  END LOOP;
  SELECT
    "app"."t_write_pins"(N, v_next) AS pins, v_ids AS ids, v_outdated AS outdated,
    CASE WHEN v_outdated IS NOT TRUE THEN v_next END AS probes, 560040227184377459::pg_catalog.int8 AS numbering,
    pg_catalog.pg_current_snapshot()::pg_catalog.text AS snapshot
  INTO v_hit;
  RETURN v_hit;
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
-- the whole table will do: another publication has other numbers, or too many would be slow to plan.
DECLARE
  v_probe pg_catalog.int2;
  v_pins pg_catalog.text;
BEGIN
  IF $1 OPERATOR(pg_catalog.<>) N OR 0 OPERATOR(pg_catalog.=) ANY($2) THEN
    RETURN NULL;
  ELSIF pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) 1 THEN
    $2 := ARRAY(SELECT DISTINCT pg_catalog.unnest($2) ORDER BY 1);
  END IF;
  IF pg_catalog.cardinality($2) OPERATOR(pg_catalog.>) N THEN
    RETURN NULL;
  END IF;
  FOREACH v_probe IN ARRAY $2 LOOP
    v_pins := pg_catalog.concat_ws(' OR ', v_pins, (E'{"(h.\x5c"at\x5c" OPERATOR(pg_catalog.>=) ''2026-01-01 00:00:00+00'' AND h.\x5c"at\x5c" OPERATOR(pg_catalog.<) ''2026-01-02 00:00:00+00'' OR h.\x5c"at\x5c" IS NULL AND h.\x5c"at\x5c" IS NOT NULL)","(h.\x5c"at\x5c" OPERATOR(pg_catalog.>=) ''2026-01-02 00:00:00+00'' OR h.\x5c"at\x5c" IS NULL AND h.\x5c"at\x5c" IS NOT NULL)","(NOT (h.\x5c"at\x5c" OPERATOR(pg_catalog.>=) ''2026-01-01 00:00:00+00'') OR h.\x5c"at\x5c" IS NULL OR h.\x5c"at\x5c" IS NULL AND h.\x5c"at\x5c" IS NOT NULL)","(NOT (h.\x5c"at\x5c" OPERATOR(pg_catalog.>=) ''2026-01-01 00:00:00+00'' AND h.\x5c"at\x5c" OPERATOR(pg_catalog.<) ''2026-01-02 00:00:00+00'') OR h.\x5c"at\x5c" IS NULL OR h.\x5c"at\x5c" IS NULL AND h.\x5c"at\x5c" IS NOT NULL)","TRUE"}'::pg_catalog.text[])[v_probe]);
  END LOOP;
  RETURN COALESCE(v_pins, 'FALSE');
END
$function$
