"""A small table for migrations to change, sealed on each of two ids."""

import leafprobe

BY_ID = {"name": "app.t", "id": "id", "seal": True, "seal_after": "0s"}
BY_REF = BY_ID | {"id": "ref", "prefix": "refs"}
GRANTS = """
    SELECT proname, proowner::regrole::text, ARRAY(SELECT unnest(coalesce(proacl, acldefault('f', proowner)))::text ORDER BY 1) FROM pg_proc
    WHERE proname IN ('t_detail', 't_lookup') ORDER BY 1
"""


def entries(*tables):
    return leafprobe.Config([leafprobe.Table(**table) for table in tables])


BOTH = entries(BY_ID, BY_REF)


def table_sql(name, leaf):
    return [
        f"CREATE TABLE {name} (id int, ref int, at date, note text) PARTITION BY RANGE (at)",
        f"CREATE INDEX ON {name} (id)",
        f"CREATE INDEX ON {name} (ref)",
        f"CREATE TABLE {leaf}1 PARTITION OF {name} FOR VALUES FROM ('2020-01-01') TO ('2021-01-01')",
        f"CREATE TABLE {leaf}2 PARTITION OF {name} FOR VALUES FROM ('2021-01-01') TO ('2022-01-01')",
        f"INSERT INTO {name} SELECT n, -n, date '2020-01-01' + 7 * n, '{leaf}' FROM generate_series(1, 100) n",
    ]


def build_migrated(db):
    db("; ".join(table_sql("app.t", "app.old")))
    leafprobe.seal(db.dsn, BOTH)
    db("REVOKE ALL ON FUNCTION app.t_detail, app.t_lookup FROM PUBLIC")
    db("GRANT EXECUTE ON FUNCTION app.t_detail TO reader WITH GRANT OPTION")


def sealed_leaves(db, what=BOTH):
    """For each entry, once it is sure that its readers are current."""
    found = leafprobe.status(db.dsn, what)
    assert [(status.state, status.reasons) for status in found] == [("current", ())] * len(found)
    return [status.seals.sealed + status.seals.reopened for status in found]


def publications(admin):
    """Gives a function that lists the kinds of `t_detail` that have been committed since.

    They are "portable", "quick", or "blocking" for quick ones that were made under a table's lock.
    """
    admin(
        """
        CREATE TABLE public.installed (n serial, kind text);
        CREATE FUNCTION public.note() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
        BEGIN
          INSERT INTO public.installed (kind)
          SELECT CASE
            WHEN obj_description(objid, 'pg_proc') LIKE '%"portable": true%' THEN 'portable'
            WHEN (pg_backend_pid(), 'relation', 'AccessExclusiveLock')
              IN (SELECT pid, locktype, mode FROM pg_locks) THEN 'blocking'
            ELSE 'quick'
          END
          FROM pg_event_trigger_ddl_commands() WHERE object_identity LIKE '%.t_detail(%';
        END $$;
        CREATE EVENT TRIGGER note ON ddl_command_end WHEN TAG IN ('COMMENT') EXECUTE FUNCTION public.note()
        """
    )
    return lambda: admin.column("SELECT kind FROM public.installed ORDER BY n")


def ours(db):
    return db.column(
        "SELECT proname FROM pg_proc WHERE prosrc LIKE '%leafprobe%' "
        "UNION ALL SELECT relname FROM pg_class WHERE relname LIKE '%seal%' "
        "UNION ALL SELECT tgname FROM pg_trigger WHERE tgname LIKE '%leafprobe%'"
    )
