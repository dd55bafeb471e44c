"""Small readers are committed, so that a change to a template shows in review.

To accept one, raise stamps.REVISION or store.FORMAT, and run with UPDATE_GOLDEN=1.
"""

import hashlib
import json
import os
import re
from pathlib import Path

import pytest

import leafprobe
from leafprobe.catalog import store
from leafprobe.codegen import stamps
from tests.support import bounds, plain

GOLDEN = Path(__file__).parent
CASES = {
    "uuid7": (
        "uuid",
        "'019b7b3e-0000-7000-8000-000000000000'",
        {"live": leafprobe.Live("app.live")},
    ),
    "scoped_bigint": ("bigint", "1234", {"scope": ["tenant"]}),
    "list": ("int", "1234", {"list": leafprobe.Listing("at")}),
    "writes": ("int", "1234", {"write": True}),
}


def assert_golden(name, sql, version=stamps.REVISION):
    """Installed SQL is renewed only for a higher version, so new text under an old one fails."""
    path, record = GOLDEN / f"{name}.sql", GOLDEN / f"{name}.json"
    now = {"version": version, "sha256": hashlib.sha256(sql.encode()).hexdigest()}
    was = json.loads(record.read_text()) if record.exists() else {"version": 0}
    if os.environ.get("UPDATE_GOLDEN") and version > was["version"]:
        path.write_text(sql)
        record.write_text(json.dumps(was := now) + "\n")
    assert sql == path.read_text()
    assert now == was, "raise stamps.REVISION or store.FORMAT, and run with UPDATE_GOLDEN=1"


def test_a_golden_cannot_change_under_its_old_version(tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "GOLDEN", tmp_path)
    monkeypatch.setenv("UPDATE_GOLDEN", "1")
    assert_golden("x", "old", 1)
    with pytest.raises(AssertionError):
        assert_golden("x", "new", 1)
    (tmp_path / "x.sql").write_text("new")
    with pytest.raises(AssertionError, match="raise stamps"):
        assert_golden("x", "new", 1)
    assert_golden("x", "new", 2)


def steady(sql):
    """OIDs, row versions, tags and hashes differ from server to server."""
    kept = "100000|4294967295|2147483648|8388607|8388608"
    sql = re.sub(r"(seal_gate_|seal_run_|leafprobe.marks_)[0-9a-f]+", r"\1N", sql)
    return re.sub(rf"(?<![\w.:-])-?(?!(?:{kept})\b)\d{{3,}}(?![\w.:-])", "N", sql)


def definitions(db, pattern):
    return "\n".join(
        db.column(
            "SELECT pg_get_functiondef(oid) FROM pg_proc WHERE proname ~ $1 ORDER BY proname",
            pattern,
        )
    )


@pytest.mark.parametrize("name", CASES)
def test_rendered_sql(db, name):
    type_, id_, options = CASES[name]
    db(f"""
        SET TimeZone = 'UTC';
        CREATE TABLE app.live (id {type_} PRIMARY KEY);
        CREATE TABLE app.t (id {type_}, tenant int, at timestamptz) PARTITION BY RANGE (at);
        CREATE TABLE app.jan_1 PARTITION OF app.t FOR VALUES FROM ('2026-01-01') TO ('2026-01-02');
        CREATE TABLE app.jan_2 PARTITION OF app.t FOR VALUES FROM ('2026-01-02') TO ('2026-01-03');
        INSERT INTO app.t VALUES ({id_}, 1, '2026-01-01 21:00');
    """)
    if type_ == "bigint":
        db("INSERT INTO app.t VALUES (5678, 1, '2026-01-02')")
    assert_golden(name, leafprobe.render(db.dsn, plain(**options)))


@pytest.mark.parametrize(
    ("name", "options"), [("sealed", {}), ("many_rows", {"unique": False, "write": True})]
)
def test_sealed_readers(db, name, options):
    db("""
        SET TimeZone = 'UTC';
        CREATE TABLE app.t (id int, at timestamptz) PARTITION BY RANGE (at);
        CREATE TABLE app.jan_1 PARTITION OF app.t FOR VALUES FROM ('2026-01-01') TO ('2026-01-02');
        CREATE TABLE app.later PARTITION OF app.t FOR VALUES FROM ('2026-01-02') TO (MAXVALUE);
        INSERT INTO app.t SELECT n, '2026-01-01'::timestamptz + n * interval '30 min' FROM generate_series(1, 90) n
    """)
    db.seal(plain(seal=True, **options))
    assert_golden(name, steady(definitions(db, "^t_(?!seal_reopen|seal_feed)")))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("portable", {}),
        (
            "portable_writes",
            {"live": leafprobe.Live("app.live"), "list": leafprobe.Listing("at"), "write": True},
        ),
    ],
)
def test_portable_sql(db, name, options):
    db("""
        CREATE TABLE app.live (id uuid PRIMARY KEY);
        CREATE TABLE app.t (id uuid, at timestamptz) PARTITION BY RANGE (at)
    """)
    assert_golden(name, leafprobe.render(db.dsn, plain(**options), portable=True))


def test_the_removal():
    assert_golden("remove", leafprobe.render(config=plain(), remove=True))


def test_the_store(db):
    """Seals that a release has made hold only while these bodies stay the same."""
    db(f"""
        CREATE TABLE app.t (id uuid, at timestamptz) PARTITION BY RANGE (at);
        CREATE TABLE app.old PARTITION OF app.t {bounds(-3)}
    """)
    db.seal(plain(seal=True))
    arguments = db.column("SELECT encode(tgargs, 'escape') FROM pg_trigger")
    triggers = db.column(
        "SELECT concat_ws(' ', tgname, tgtype, tgenabled) FROM pg_trigger ORDER BY 1"
    )
    stamps = db.column("""
        SELECT relname || ' ' || obj_description(oid, 'pg_class') FROM pg_class
        WHERE relname ~ '^t_seal' AND relkind <> 'i' ORDER BY relname
    """)
    found = [definitions(db, "^t_seal_(reopen|feed)"), *triggers, *stamps, *set(arguments), ""]
    text = re.sub(r'"run": "\w+"', '"run": N', "\n".join(found).replace("\\000", " "))
    assert_golden("store", steady(text), store.FORMAT)


def test_the_manual_shows_a_real_reader():
    """But for the schema and quotes that the manual says it leaves out."""
    page = (GOLDEN.parents[1] / "docs/how-it-works.md").read_text()
    shown = page.partition("## A reader")[2].partition("```sql\n")[2].partition("```")[0]
    real = re.sub(r"OPERATOR\(pg_catalog\.(\S+)\)", r"\1", (GOLDEN / "uuid7.sql").read_text())
    real = re.sub(r'"([a-z]\w*)"', r"\1", real).replace("pg_catalog.", "")
    pattern = ".*?".join(map(re.escape, "".join(shown.split()).split("...")))
    assert len(shown) > 500
    assert re.search(pattern, "".join(real.split()))
