CREATE OR REPLACE FUNCTION app.t_strays_add()
 RETURNS trigger
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
 SET row_security TO 'on'
AS $function$
-- leafprobe seals {"format": 2, "table": "app.t", "prefix": "t"}
-- Anyone may get to attach this function to a table, so it takes no target from its caller.
DECLARE
  -- OIDs outlast a renamed schema.
  v_table CONSTANT regclass := 'OID'::oid;
  v_strays CONSTANT regclass := 'OID'::oid;
  v_fresh CONSTANT bool := current_setting('transaction_isolation') LIKE 'read %';
  v_column text := 'id';
  v_ours bool;
  v_intruder name;
  v_added regclass;
  v_hash int8;
BEGIN
  -- A trigger of format 1 names no column.
  IF TG_ARGV[1] LIKE 'column %' THEN
    v_column := (pg_identify_object_as_address('pg_class'::regclass, TG_RELID, substr(TG_ARGV[1], 8)::int4)).object_names[3];
  END IF;

  -- Each change that makes this function give up has also broken the seal, so no row is hidden.
  -- The block writes nothing, and so takes no subtransaction id.
  BEGIN
    IF TG_LEVEL <> 'ROW' OR v_column IS NULL THEN
      RETURN NULL;
    ELSIF pg_partition_root(TG_RELID) IS DISTINCT FROM v_table THEN
      PERFORM FROM pg_partition_ancestors(TG_RELID) AS up WHERE up.relid = v_table;
      IF NOT FOUND THEN
        RETURN NULL;
      END IF;
    END IF;
    IF v_column <> 'id' THEN
      -- It may get its name back, and the seal would then hold again.
      EXECUTE format('SELECT pg_catalog.hash_array_extended(ARRAY[($1).%I], 0)', v_column) INTO v_hash USING NEW;
    ELSIF TG_OP = 'UPDATE' AND record_image_eq(ROW(NEW."id"), ROW(OLD."id")) THEN
      RETURN NULL;
    ELSE
      v_hash := pg_catalog.hash_array_extended(ARRAY[NEW."id"], 0);
    END IF;

    -- Privileges are always current, and an owner always has the grant option.
    IF has_table_privilege(v_strays, 'INSERT WITH GRANT OPTION') IS NOT FALSE THEN
      IF v_strays::text = format('%I.%I', 'app', 't_strays') THEN
        LOCK "app"."t_strays" IN ROW EXCLUSIVE MODE;
      ELSIF (pg_identify_object('pg_class'::regclass, v_strays, 0)).name = quote_ident('t_strays') THEN
        EXECUTE format('LOCK %s IN ROW EXCLUSIVE MODE', v_strays);
      ELSE
        RETURN NULL;
      END IF;
    END IF;
  EXCEPTION WHEN undefined_column OR undefined_function OR undefined_table THEN
    RETURN NULL;
  END;

  -- After a restore these OIDs may be anyone's, and a write to a table runs its owner's code. And
  -- GRANT ALL lets a role put a trigger on the strays, which would run with our rights.
  SELECT
    (
      SELECT pg_get_userbyid(c.relowner) = current_user FROM pg_class AS c
      WHERE c.oid = v_strays AND (v_fresh OR c.xmax = 0 OR pg_get_userbyid(c.relowner) = current_user)
    ),
    (
      SELECT t.tgname FROM pg_trigger AS t
      WHERE t.tgrelid = v_strays AND t.tgtype & 4 > 0 AND (v_fresh OR t.xmax = 0)
        AND t.tgenabled = 'O' AND (t.tgqual IS NOT NULL OR NOT EXISTS (
            SELECT 1 FROM pg_proc AS f
            WHERE f.oid = t.tgfoid AND pg_has_role(f.proowner, current_user, 'USAGE')
        ))
      LIMIT 1
    )
  INTO v_ours, v_intruder;

  IF v_ours IS NOT TRUE OR has_table_privilege(v_strays, 'INSERT WITH GRANT OPTION') IS NOT TRUE THEN
    IF (pg_identify_object('pg_class'::regclass, v_strays, 0)).name IS DISTINCT FROM quote_ident('t_strays') THEN
      RETURN NULL;
    -- The writer's snapshot may be older than the table or its owner.
    ELSIF NOT has_table_privilege(v_strays, 'INSERT WITH GRANT OPTION') OR EXISTS (
      SELECT 1 FROM pg_roles AS r
      WHERE has_table_privilege(r.oid, v_strays, 'INSERT WITH GRANT OPTION') AND NOT pg_has_role(r.oid, current_user, 'USAGE')
    ) THEN
      -- A new owner of the table or of this function has broken the seal. But SECURITY INVOKER can be
      -- undone without a trace, as can giving away a function of a role that initdb made.
      PERFORM FROM pg_class AS c, pg_trigger AS t INNER JOIN pg_proc AS f ON f.oid = t.tgfoid
      WHERE c.oid = v_strays AND t.tgrelid = TG_RELID AND t.tgname = TG_NAME
        AND f.prosecdef AND f.proowner <> c.relowner AND c.relowner >= 16384;
      IF FOUND AND v_ours IS NOT NULL THEN
        RETURN NULL;
      ELSIF NOT v_fresh THEN
        RAISE serialization_failure USING MESSAGE = format('%s has changed since this snapshot', v_strays);
      END IF;
      RAISE insufficient_privilege USING
        MESSAGE = format('the trigger %I does not run as the owner of %s', TG_NAME, v_strays),
        HINT = 'Run leafprobe seal or leafprobe unseal.';
    END IF;
  END IF;

  IF v_intruder = 'keep_turns' THEN
    RETURN NULL;  -- our own guard has been changed
  ELSIF v_intruder IS NOT NULL THEN
    RAISE insufficient_privilege USING
      MESSAGE = format('the trigger %I on %s may not be its owner''s', v_intruder, v_strays), HINT = 'Drop it.';
  ELSIF v_strays::text = format('%I.%I', 'app', 't_strays') THEN
    INSERT INTO "app"."t_strays" AS s (seal, hash) VALUES (TG_ARGV[0]::int8, v_hash) RETURNING s.tableoid INTO v_added;
  ELSIF (pg_identify_object('pg_class'::regclass, v_strays, 0)).name = quote_ident('t_strays') THEN
    EXECUTE format('INSERT INTO %s (seal, hash) VALUES (%L, %L) RETURNING tableoid', v_strays, TG_ARGV[0], v_hash)
    INTO v_added;
  ELSE
    RETURN NULL;
  END IF;
  IF v_added IS DISTINCT FROM v_strays THEN
    RAISE triggered_action_exception USING
      MESSAGE = format('a trigger on %s kept a stray from being recorded', v_strays), HINT = 'Drop it.';
  END IF;
  RETURN NULL;
END
$function$

CREATE OR REPLACE FUNCTION app.t_strays_done(p_turn bigint)
 RETURNS TABLE(seal bigint, turn bigint)
 LANGUAGE plpgsql
 STABLE SECURITY DEFINER ROWS 1
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
 SET row_security TO 'on'
AS $function$
-- leafprobe seals {"format": 2, "table": "app.t", "prefix": "t"}
BEGIN
  -- Someone else's view could have taken a name, and would run their code with our rights.
  IF NOT EXISTS (
    SELECT 1 FROM pg_class AS c
    WHERE c.oid = '"app"."t_strays"'::regclass AND c.oid = 'OID'::oid
      AND pg_get_userbyid(c.relowner) = current_user
  ) THEN
    RAISE undefined_table USING MESSAGE = 'the table of strays is not the one that leafprobe made';
  END IF;
  -- No seal is complete once a run is lost. A reader, which asks for one turn, learns that as it
  -- looks for its id.
  IF $1 <= 0 THEN
    BEGIN
      PERFORM FROM pg_proc AS p
      WHERE p.oid = to_regprocedure('"app"."t_strays_find"(int8)') AND pg_get_userbyid(p.proowner) = current_user;
      IF NOT FOUND THEN
        RETURN;
      ELSIF "app"."t_strays_find"(0::int8) IS NULL THEN
        RETURN;
      END IF;
    EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
      RETURN;
    END;
  END IF;
  RETURN QUERY SELECT s.seal, s.turn FROM "app"."t_strays" AS s WHERE s.turn >= greatest($1, 0);
END
$function$

CREATE OR REPLACE FUNCTION app.t_strays_find(p_hash bigint)
 RETURNS bigint[]
 LANGUAGE plpgsql
 STABLE SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET row_security TO 'on'
AS $function$
-- leafprobe seals {"format": 2, "table": "app.t", "prefix": "t"}
DECLARE
  v_seals int8[];
  v_first int8;
BEGIN
  -- Someone else's view could have taken a name, and would run their code with our rights.
  IF NOT EXISTS (
    SELECT 1 FROM pg_class AS c
    WHERE c.oid = '"app"."t_strays"'::regclass AND c.oid = 'OID'::oid
      AND pg_get_userbyid(c.relowner) = current_user
  ) THEN
    RAISE undefined_table USING MESSAGE = 'the table of strays is not the one that leafprobe made';
  END IF;
  -- This body may be older or newer than the snapshot. The lowest turn says which runs that knows.
  SELECT
    ARRAY(SELECT s.seal FROM "app"."t_strays" AS s WHERE s.hash = $1),
    (SELECT s.turn FROM "app"."t_strays" AS s WHERE s.turn IS NOT NULL ORDER BY s.turn LIMIT 1)
  INTO v_seals, v_first;
  -- Every bucket has a row, so without one a run has been emptied, or is newer than the snapshot.
  IF (v_first >= 0) IS NOT TRUE THEN
    RETURN NULL;
  END IF;
  RETURN v_seals;
END
$function$

CREATE OR REPLACE FUNCTION app.t_strays_keep()
 RETURNS trigger
 LANGUAGE plpgsql
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
 SET row_security TO 'on'
AS $function$
-- leafprobe seals {"format": 2, "table": "app.t", "prefix": "t"}
BEGIN
  IF TG_LEVEL = 'STATEMENT' THEN
    RAISE WARNING USING
      MESSAGE = format('%s keeps its rows, since readers would miss ids without them', TG_RELID::regclass),
      HINT = 'Run leafprobe unseal to remove the seals.';
  END IF;
  RETURN NULL;
END
$function$

CREATE INDEX t_strays_hash_idx ON app.t_strays USING btree (hash)
CREATE INDEX t_strays_seal_idx ON app.t_strays USING btree (seal)
CREATE INDEX t_strays_turn_idx ON app.t_strays USING btree (turn) WHERE (turn IS NOT NULL)
CREATE TRIGGER keep_strays BEFORE DELETE OR UPDATE OF seal, hash, turn ON app.t_strays FOR EACH ROW WHEN (((old.seal)::text IS DISTINCT FROM current_setting('leafprobe.seal'::text, true))) EXECUTE FUNCTION app.t_strays_keep()
CREATE TRIGGER keep_turns BEFORE INSERT ON app.t_strays FOR EACH ROW WHEN (((new.turn IS NOT NULL) AND ((new.seal)::text IS DISTINCT FROM current_setting('leafprobe.seal'::text, true)))) EXECUTE FUNCTION app.t_strays_keep()
CREATE TRIGGER keep_warning BEFORE DELETE OR UPDATE ON app.t_strays FOR EACH STATEMENT WHEN ((COALESCE(current_setting('leafprobe.seal'::text, true), ''::text) = ''::text)) EXECUTE FUNCTION app.t_strays_keep()
