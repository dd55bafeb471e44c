"""0.1.0's trigger function lends its owner's rights to any role that may execute it."""

from contextlib import suppress

import psycopg
import pytest

import leafprobe
from tests.support import day, uuid7

from .observing import ABSENT, hidden, in_use, misses_skip, row_counts
from .programs import CONFIG

GRANT = "GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA app TO reader"
STORE = ["history_strays_add", "history_strays_find", "history_strays_done"]
STAMPED = "SELECT oid::regprocedure FROM pg_proc WHERE obj_description(oid) ~ '^leafprobe {'"
COMMANDS = [leafprobe.publish, leafprobe.seal, leafprobe.on_startup]

pytestmark = pytest.mark.parametrize("version", ["0.1.0"], indirect=True, scope="session")


class PlainRole:
    """Attaches the function to tables of its own, to write to a decoy and to the real strays."""

    def __init__(self, db):
        self.db, self.client = db, db.client("reader")
        self.client("""
            CREATE TEMP TABLE history_strays (seal int8, hash int8);
            GRANT ALL ON history_strays TO owner WITH GRANT OPTION;
            CREATE FUNCTION pg_temp.note_user() RETURNS trigger LANGUAGE plpgsql AS $$
                BEGIN PERFORM set_config('test.ran_as', current_user, false); RETURN NEW; END $$;
            CREATE TRIGGER note_user BEFORE INSERT ON history_strays
                FOR EACH ROW EXECUTE FUNCTION pg_temp.note_user()
        """)
        for schema in "pg_temp", "app":
            self.client(f"CREATE TEMP TABLE to_{schema} (id uuid)")
            # A refusal is as good as no effect.
            with suppress(psycopg.DatabaseError):
                oid = self.client.value("SELECT $1::regclass::oid", f"{schema}.history_strays")
                self.client(
                    f"CREATE TRIGGER borrowed AFTER INSERT ON to_{schema} "
                    f"FOR EACH ROW EXECUTE FUNCTION app.history_strays_add('1', '{oid}')"
                )

    def effects(self):
        """The role that its code ran as, and whether it wrote to the store."""
        before = row_counts(self.db)
        self.client("SET test.ran_as = ''")
        for schema in "pg_temp", "app":
            with suppress(psycopg.DatabaseError):
                self.client(f"INSERT INTO to_{schema} VALUES ($1)", ABSENT)
        return self.client.value("SHOW test.ran_as"), row_counts(self.db) != before


def store(db):
    return db("SELECT oid, prosrc FROM pg_proc WHERE proname = ANY($1) ORDER BY oid", STORE)


def test_status_says_so(old, today):
    done = today(old, "status", exits=3)
    assert "unsafe" in done.stdout + done.stderr
    leafprobe.seal(old.dsn, CONFIG)
    done = today(old, "status")
    assert "unsafe" not in done.stdout + done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_no_rights_are_lent_afterwards(old, command):
    old(GRANT)
    early = PlainRole(old)
    assert early.effects() == ("owner", True)
    with in_use(old):
        command(old.dsn, CONFIG)
    assert early.effects() == ("", False)
    old(GRANT)
    assert PlainRole(old).effects() == ("", False)


@pytest.mark.parametrize("stamped", [True, False])
def test_a_store_that_no_config_names_any_more_is_made_safe_too(old, stamped):
    old(GRANT)
    for name in [] if stamped else old.column(STAMPED):
        old(f"COMMENT ON FUNCTION {name} IS NULL")
    role = PlainRole(old)
    moved_on = leafprobe.Config([leafprobe.Table("app.history", "id", prefix="hist")])
    assert leafprobe.status(old.dsn, moved_on)[0].unsafe
    leafprobe.publish(old.dsn, moved_on)
    assert role.effects() == ("", False)
    assert not leafprobe.status(old.dsn, moved_on)[0].unsafe
    assert hidden(old) == []


@pytest.mark.parametrize("command", [leafprobe.publish, leafprobe.on_startup])
def test_a_role_that_owns_only_the_readers_is_warned(old, command):
    admin = old.client("postgres")
    admin("ALTER TABLE app.history_strays OWNER TO other")
    for name in STORE:
        admin(f"ALTER FUNCTION app.{name} OWNER TO other")
    before = store(old)
    (result,) = command(old.dsn, CONFIG)
    assert result.outcome == "published"
    assert "unsafe" in " ".join(result.warnings)
    assert store(old) == before
    assert hidden(old) == []


def test_a_worker_that_owns_nothing_starts_with_a_warning(old, caplog):
    before = store(old)
    (result,) = leafprobe.on_startup(old.client("reader").dsn, CONFIG)
    assert result.outcome in ("current", "kept")
    assert "unsafe" in caplog.text
    assert store(old) == before
    assert misses_skip(old)


def test_a_writer_of_strays_does_not_hold_up_the_replacement(old):
    old(GRANT)
    role, writer = PlainRole(old), old.client()
    with writer.connection.transaction():
        writer("INSERT INTO app.history VALUES ($1, 'a', $2)", uuid7(day(-500)), day(-3))
        (result,) = leafprobe.publish(old.dsn, CONFIG)
    assert "were made safe" in " ".join(result.warnings)
    assert role.effects() == ("", False)
    assert hidden(old) == []
