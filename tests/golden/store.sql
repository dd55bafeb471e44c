CREATE OR REPLACE FUNCTION app.t_seal_feed(p_run name)
 RETURNS TABLE(bucket integer, prints integer[], slots smallint[])
 LANGUAGE plpgsql
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
-- leafprobe seals {"format": 3, "table": "app.t", "prefix": "t"}
-- A run is made of its own rows, so a refresh leaves it as it is.
DECLARE
  v_run CONSTANT regclass := (
    SELECT min(c.oid) FROM pg_class AS c
    WHERE c.relname = $1 AND c.relkind = 'm' AND pg_get_userbyid(c.relowner) = current_user
  );
BEGIN
  RETURN QUERY EXECUTE format('SELECT r.bucket, r.prints, r.slots FROM %s AS r', v_run);
EXCEPTION WHEN syntax_error_or_access_rule_violation OR object_not_in_prerequisite_state THEN
  RETURN;  -- readers trust no run that is empty
END
$function$

CREATE OR REPLACE FUNCTION app.t_seal_reopen()
 RETURNS trigger
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
AS $function$
-- leafprobe seals {"format": 3, "table": "app.t", "prefix": "t", "oid": N, "column": 1, "tag": N, "made": N}
BEGIN
  -- Anyone may get to attach this to a table. On ours, another tag is that of a seal that is void.
  IF (TG_ARGV[0] = 'N' AND pg_partition_root(TG_RELID) = pg_partition_root('N'::oid)) IS NOT TRUE THEN
    RETURN NEW;
  END IF;

  BEGIN
    DECLARE
      v_index CONSTANT int4 := TG_ARGV[1]::int4 / 40 + 1;
      v_bit CONSTANT int8 := 1::int8 << (23 + TG_ARGV[1]::int4 % 40);
      v_label CONSTANT int8 := (N + v_index) & 8388607;
      v_word CONSTANT regclass := format('%I.%I', 'app', 't_seal_marks_' || v_index);
      v_summary CONSTANT regclass := 'N'::oid;
    BEGIN
      -- The name keeps a caller from choosing the sequence, and the OID is what readers go by.
      IF v_word IS DISTINCT FROM TG_ARGV[3]::oid THEN
        RAISE data_corrupted;
      ELSIF pg_sequence_last_value(v_word) & (v_bit | 8388607) IS DISTINCT FROM v_bit | v_label THEN
        -- Without its label, a sequence has been reset or is someone else's.
        IF (
          pg_sequence_last_value(v_word) & 8388607 = v_label
          AND pg_sequence_last_value(v_summary) & 8388607 = N
        ) IS NOT TRUE THEN
          RAISE data_corrupted;
        END IF;
        BEGIN
          PERFORM set_config('lock_timeout', '1s', TRUE), pg_advisory_xact_lock(N);
          -- The summary comes first, since the next writer looks no further than the word.
          PERFORM setval(v_summary, pg_sequence_last_value(v_summary) | (1::int8 << (23 + (v_index - 1) % 40)));
          IF setval(v_word, pg_sequence_last_value(v_word) | v_bit) IS NULL THEN
            RAISE data_corrupted;
          END IF;
          RAISE SQLSTATE 'LP001';
        EXCEPTION WHEN SQLSTATE 'LP001' THEN
          NULL;
        END;
      END IF;
      -- The triggers can read the word themselves for the rest of this transaction.
      PERFORM set_config('leafprobe.marks_' || v_label, 'held', TRUE);
    END;
    RETURN NEW;
  EXCEPTION WHEN OTHERS THEN
    NULL;
  END;

  -- The mark could not be made, so the fuse has to void every seal. If it has been dropped or
  -- given away, or has had a right revoked, they are void for good already.
  DECLARE
    v_next xid8 := pg_snapshot_xmax(pg_current_snapshot());
    v_now int8 := v_next::text::int8 + age(v_next::xid);
  BEGIN
    IF has_table_privilege('N'::oid, 'UPDATE') IS NULL OR EXISTS (
      SELECT FROM pg_attribute AS a
      WHERE a.attrelid = 'N'::oid AND a.attnum = 1
        AND (a.xmin = 'N'::xid) = (a.xmax <> 0 AND pg_xact_status((v_now - age(a.xmax))::text::xid8) = 'committed')
    ) THEN
      NULL;
    ELSIF has_table_privilege('N'::oid, 'UPDATE') THEN
      PERFORM setval('N'::oid, 1);
    ELSE
      -- This function has lost its owner's rights. Only a value past the tag is sure to be logged.
      WHILE (pg_sequence_last_value('N'::oid) NOT BETWEEN N AND N) IS NOT TRUE LOOP
        PERFORM nextval('N'::oid);
      END LOOP;
    END IF;
  EXCEPTION WHEN data_exception OR internal_error THEN
    NULL;  -- it was given other limits, or dropped, which voids them too
  END;
  RETURN NEW;
END
$function$

leafprobe_t_seal 5 A
leafprobe_t_seal_update 17 A
~leafprobe_t_seal 7 A
~leafprobe_t_seal_update 19 A
t_seal_fuse leafprobe seals {"format": 3, "table": "app.t", "prefix": "t", "filenode": N}
t_seal_gate_N leafprobe seals {"format": 3, "table": "app.t", "prefix": "t"}
t_seal_marks_0 leafprobe seals {"format": 3, "table": "app.t", "prefix": "t", "filenode": N}
t_seal_marks_1 leafprobe seals {"format": 3, "table": "app.t", "prefix": "t", "filenode": N}
t_seal_run_N leafprobe seals {"format": 3, "table": "app.t", "prefix": "t", "run": N, "turn": N, "buckets": 1, "seals": [[N, 0]]}
N 0 N N N 0 
