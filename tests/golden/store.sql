CREATE OR REPLACE FUNCTION app.t_strays_add()
 RETURNS trigger
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET enable_seqscan TO 'off'
AS $function$
-- leafprobe seals {"format": 1, "table": "app.t", "prefix": "t"}
DECLARE
  v_hash int8;
  v_strays regclass;
BEGIN
  -- Each change that makes this function give up has also broken every seal, so no row is hidden.
  BEGIN
    v_hash := pg_catalog.hash_array_extended(ARRAY[NEW."id"], 0);
    IF TG_OP = 'UPDATE' AND v_hash = pg_catalog.hash_array_extended(ARRAY[OLD."id"], 0) THEN
      RETURN NULL;
    END IF;
    -- The second way is for a schema that has been renamed.
    v_strays := coalesce(to_regclass('"app"."t_strays"'), (
      SELECT to_regclass(format('%s.%I', p.pronamespace::regnamespace, 't_strays'))
      FROM pg_trigger AS t
      INNER JOIN pg_proc AS p ON t.tgfoid = p.oid
      WHERE t.tgrelid = TG_RELID AND t.tgname = TG_NAME
    ));
  EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
    RETURN NULL;
  END;
  -- An owner always has the grant option. Unlike a query, this does not go by the writer's snapshot.
  IF has_table_privilege(v_strays, 'INSERT WITH GRANT OPTION') THEN
    EXECUTE format('INSERT INTO %s (seal, hash) VALUES (%L, %L)', v_strays, TG_ARGV[0], v_hash);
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
AS $function$
-- leafprobe seals {"format": 1, "table": "app.t", "prefix": "t"}
BEGIN
  RETURN QUERY SELECT s.seal, s.turn FROM "app"."t_strays" AS s WHERE s.turn >= $1;
END
$function$

CREATE OR REPLACE FUNCTION app.t_strays_find(p_hash bigint)
 RETURNS bigint[]
 LANGUAGE plpgsql
 STABLE SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET enable_seqscan TO 'off'
AS $function$
-- leafprobe seals {"format": 1, "table": "app.t", "prefix": "t"}
BEGIN
  RETURN ARRAY(SELECT s.seal FROM "app"."t_strays" AS s WHERE s.hash = $1);
END
$function$
