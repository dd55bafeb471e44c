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
  v_ours bool;
  v_intruder name;
  v_added regclass;
  v_hash int8;
BEGIN
  -- Each change that makes this function give up has also broken the seal, so no row is hidden.
  -- The block writes nothing, and so takes no subtransaction id.
  BEGIN
    IF TG_LEVEL <> 'ROW' OR TG_OP = 'UPDATE' AND record_image_eq(ROW(NEW."id"), ROW(OLD."id")) THEN
      RETURN NULL;
    END IF;
    -- After a restore these OIDs may be anyone's, and a write to a table runs its owner's code.
    SELECT
      (
        SELECT pg_get_userbyid(c.relowner) = current_user FROM pg_class AS c
        WHERE c.oid = v_strays AND (v_fresh OR c.xmax = 0 OR pg_get_userbyid(c.relowner) = current_user)
      )
    INTO v_ours
    FROM pg_partition_ancestors(TG_RELID) AS up
    WHERE up.relid = v_table
      AND (pg_identify_object('pg_class'::regclass, v_strays, 0)).name = quote_ident('t_strays')
      AND has_table_privilege(v_strays, 'INSERT WITH GRANT OPTION');
    IF NOT FOUND THEN
      RETURN NULL;
    END IF;
    -- The writer's snapshot may be older than the table or its owner. Privileges are always
    -- current, and an owner always has the grant option.
    IF v_ours IS NOT TRUE AND EXISTS (
      SELECT 1 FROM pg_roles AS r
      WHERE has_table_privilege(r.oid, v_strays, 'INSERT WITH GRANT OPTION') AND NOT pg_has_role(r.oid, current_user, 'USAGE')
    ) THEN
      IF v_ours IS NULL THEN
        RAISE serialization_failure USING MESSAGE = format('%s has changed since this snapshot', v_strays);
      END IF;
      RETURN NULL;
    END IF;
    v_hash := pg_catalog.hash_array_extended(ARRAY[NEW."id"], 0);
    EXECUTE format('LOCK %s IN ROW EXCLUSIVE MODE', v_strays);
  EXCEPTION WHEN undefined_column OR undefined_function OR undefined_table THEN
    RETURN NULL;
  END;
  -- GRANT ALL lets a role put a trigger on the strays, which would run with our rights.
  SELECT t.tgname INTO v_intruder FROM pg_trigger AS t
  WHERE t.tgrelid = v_strays AND t.tgtype & 4 > 0 AND (v_fresh OR t.xmax = 0)
    AND t.tgenabled = 'O' AND (t.tgqual IS NOT NULL OR NOT EXISTS (
        SELECT 1 FROM pg_proc AS f
        WHERE f.oid = t.tgfoid AND pg_has_role(f.proowner, current_user, 'USAGE')
    ))
  ORDER BY t.tgname <> 'keep_turns';
  IF v_intruder = 'keep_turns' THEN
    RETURN NULL;  -- our own guard has been changed
  ELSIF v_intruder IS NOT NULL THEN
    RAISE insufficient_privilege USING
      MESSAGE = format('the trigger %I on %s may not be its owner''s', v_intruder, v_strays), HINT = 'Drop it.';
  END IF;
  EXECUTE format('INSERT INTO %s (seal, hash) VALUES (%L, %L) RETURNING tableoid', v_strays, TG_ARGV[0], v_hash)
  INTO v_added;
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
  -- Someone else's view could have taken the name, and would run their code with our rights.
  IF NOT EXISTS (
    SELECT 1 FROM pg_class AS c
    WHERE c.oid = '"app"."t_strays"'::regclass AND c.oid = 'OID'::oid
      AND pg_get_userbyid(c.relowner) = current_user
  ) THEN
    RAISE undefined_table USING MESSAGE = 'the table of strays is not the one that leafprobe made';
  END IF;
  RETURN QUERY SELECT s.seal, s.turn FROM "app"."t_strays" AS s WHERE s.turn >= $1;
END
$function$

CREATE OR REPLACE FUNCTION app.t_strays_find(p_hash bigint)
 RETURNS bigint[]
 LANGUAGE plpgsql
 STABLE SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
 SET row_security TO 'on'
AS $function$
-- leafprobe seals {"format": 2, "table": "app.t", "prefix": "t"}
BEGIN
  -- Someone else's view could have taken the name, and would run their code with our rights.
  IF NOT EXISTS (
    SELECT 1 FROM pg_class AS c
    WHERE c.oid = '"app"."t_strays"'::regclass AND c.oid = 'OID'::oid
      AND pg_get_userbyid(c.relowner) = current_user
  ) THEN
    RAISE undefined_table USING MESSAGE = 'the table of strays is not the one that leafprobe made';
  END IF;
  RETURN ARRAY(SELECT s.seal FROM "app"."t_strays" AS s WHERE s.hash = $1);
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
