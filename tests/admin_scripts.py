"""Scripts that an administrator might run over every object of a schema."""

ACCESS = """
    GRANT USAGE ON SCHEMA app TO reader, other;
    GRANT SELECT ON app.history, app.tasks TO reader; GRANT INSERT ON app.history TO reader
"""
FUNCTION = "app.history_seal_reopen()"


def each(kinds, statement):
    """A script that runs the statement for each relation of these kinds, whose name is %s or %L."""
    return f"""
        DO $script$ DECLARE r regclass; BEGIN
            FOREACH r IN ARRAY ARRAY(SELECT oid FROM pg_class WHERE relnamespace = 'app'::regnamespace AND strpos('{kinds}', relkind::text) > 0) LOOP
                EXECUTE format($each${statement} $each$, r);
            END LOOP;
        END $script$
    """


def every(verb, what, role):
    return (
        f"{verb} ON ALL {what} IN SCHEMA app {'TO' if verb.startswith('GRANT') else 'FROM'} {role}"
    )


AUDIT = """
    CREATE SCHEMA audit; CREATE TABLE audit.log (row_ text); GRANT ALL ON SCHEMA audit TO PUBLIC; GRANT ALL ON audit.log TO PUBLIC;
    CREATE FUNCTION audit.note() RETURNS trigger LANGUAGE plpgsql SET search_path = audit
    AS 'BEGIN INSERT INTO log VALUES (NEW); RETURN NULL; END';
""" + each(
    "r", "CREATE TRIGGER audit AFTER INSERT ON %s FOR EACH ROW EXECUTE FUNCTION audit.note()"
)
FORCE = each(
    "r",
    "ALTER TABLE %1$s ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY p ON %1$s USING (true)",
)
# These cost nothing, even with no publication.
FREE = {
    "grants": "; ".join(
        every("GRANT ALL", what, "other")
        for what in ("FUNCTIONS", "ROUTINES", "TABLES", "SEQUENCES")
    ),
    "column grants": "GRANT SELECT (id, at), UPDATE (id) ON app.history TO other",
    "defaults": "ALTER TABLE app.history ALTER id SET DEFAULT gen_random_uuid(), ALTER at SET DEFAULT now()",
    "statistics": "ALTER TABLE app.history ALTER id SET STATISTICS 500; ANALYZE",
    "refresh": each("m", "REFRESH MATERIALIZED VIEW %s"),
    "concurrent refresh": each("m", "REFRESH MATERIALIZED VIEW CONCURRENTLY %s"),
    "audit triggers": AUDIT,
    "row security": FORCE,
    "no right to the trigger function": f"REVOKE ALL ON FUNCTION {FUNCTION} FROM PUBLIC, owner",
    "no settings": f"ALTER FUNCTION {FUNCTION} RESET ALL",
}
# Each with what undoes it, if anything does.
COSTLY = {
    "setval": (each("S", "SELECT setval(%L, 1)"), ""),
    "setval, not called": (each("S", "SELECT setval(%L, 1, false)"), ""),
    "bumped": (each("S", "SELECT setval(%1$L, last_value + 4294967296) FROM %1$s"), ""),
    "restarted": (each("S", "ALTER SEQUENCE %s RESTART"), ""),
    "narrowed": (each("S", "ALTER SEQUENCE %s RESTART 5 START 5 MINVALUE 5 MAXVALUE 6"), ""),
    "one word reset": ("SELECT setval('app.history_seal_marks_1', 1)", ""),
    "the summary reset": ("SELECT setval('app.history_seal_marks_0', 1)", ""),
    "sequences dropped": (each("S", "DROP SEQUENCE %s CASCADE"), ""),
    "the fuse dropped": ("DROP SEQUENCE app.history_seal_fuse", ""),
    "the summary dropped": ("DROP SEQUENCE app.history_seal_marks_0", ""),
    "a word renamed": (
        "ALTER SEQUENCE app.history_seal_marks_1 RENAME TO x",
        "ALTER SEQUENCE app.x RENAME TO history_seal_marks_1",
    ),
    "a word moved": ("ALTER SEQUENCE app.history_seal_marks_1 SET SCHEMA public", ""),
    "the fuse renamed": ("ALTER SEQUENCE app.history_seal_fuse RENAME TO x", ""),
    "relations given away": (
        each("rpSmv", "ALTER TABLE %s OWNER TO other"),
        each("rpSmv", "ALTER TABLE %s OWNER TO owner"),
    ),
    "given away, with no public rights": (
        each("S", "ALTER TABLE %s OWNER TO other")
        + ";"
        + every("REVOKE ALL", "SEQUENCES", "PUBLIC"),
        each("S", "ALTER TABLE %s OWNER TO owner")
        + ";"
        + every("GRANT ALL", "SEQUENCES", "PUBLIC"),
    ),
    "rights revoked": (
        every("REVOKE ALL", "SEQUENCES", "PUBLIC, owner"),
        every("GRANT ALL", "SEQUENCES", "PUBLIC, owner"),
    ),
    "UPDATE revoked": (
        every("REVOKE UPDATE", "SEQUENCES", "owner"),
        every("GRANT UPDATE", "SEQUENCES", "owner"),
    ),
    "USAGE revoked": (
        "REVOKE USAGE ON SCHEMA app FROM owner",
        "GRANT USAGE ON SCHEMA app TO owner",
    ),
    "no set_config": (
        "REVOKE ALL ON FUNCTION set_config FROM PUBLIC",
        "GRANT ALL ON FUNCTION set_config TO PUBLIC",
    ),
    "function given away": (
        f"ALTER FUNCTION {FUNCTION} OWNER TO other",
        f"ALTER FUNCTION {FUNCTION} OWNER TO owner",
    ),
    "function with its caller's rights": (
        f"ALTER FUNCTION {FUNCTION} SECURITY INVOKER",
        f"ALTER FUNCTION {FUNCTION} SECURITY DEFINER",
    ),
    "function dropped": (f"DROP FUNCTION {FUNCTION} CASCADE", ""),
    "function edited": (
        f"CREATE OR REPLACE FUNCTION {FUNCTION} RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'",
        "",
    ),
    "runs moved": (each("mv", "ALTER TABLE %s SET SCHEMA public"), ""),
    "runs closed to their owner": (each("m", "REVOKE ALL ON %s FROM owner"), ""),
    "gates closed": (every("REVOKE ALL", "TABLES", "PUBLIC"), ""),
    "gates dropped": (each("v", "DROP VIEW %s"), ""),
    "comments lost": (
        each("S", "COMMENT ON SEQUENCE %s IS NULL") + ";" + each("v", "COMMENT ON VIEW %s IS NULL"),
        "",
    ),
}
