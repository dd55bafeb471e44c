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
  -- An OID outlasts a renamed schema, and takes no query under the writer's snapshot.
  v_strays regclass := TG_ARGV[1]::oid;
BEGIN
  -- Each change that makes this function give up has also broken every seal, so no row is hidden.
  -- The block writes nothing, and so takes no subtransaction id.
  BEGIN
    IF TG_OP = 'UPDATE' AND record_image_eq(ROW(NEW."id"), ROW(OLD."id")) THEN
      RETURN NULL;
    END IF;
    v_hash := pg_catalog.hash_array_extended(ARRAY[NEW."id"], 0);
    -- After a restore the OID may be any table's. An owner always has the grant option.
    IF (
      (pg_identify_object('pg_class'::regclass, v_strays, 0)).name = quote_ident('t_strays')
      AND has_table_privilege(v_strays, 'INSERT WITH GRANT OPTION')
    ) IS NOT TRUE THEN
      RETURN NULL;
    END IF;
    EXECUTE format('LOCK %s IN ROW EXCLUSIVE MODE', v_strays);
  EXCEPTION WHEN undefined_column OR undefined_function OR undefined_table THEN
    RETURN NULL;
  END;
  EXECUTE format('INSERT INTO %s (seal, hash) VALUES (%L, %L)', v_strays, TG_ARGV[0], v_hash);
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
