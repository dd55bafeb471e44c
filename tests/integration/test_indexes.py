"""`index` builds what is missing, by definition, and touches only its own."""

import json

import pytest

import leafprobe
from leafprobe import Config, ConfigError, Index, Listing, Table
from leafprobe.indexes.steps import index_name, tag_in
from leafprobe.sqltext.quoting import identifier
from tests.cli import run
from tests.support import HISTORY, config, eventually

NOTES = Index("app.history", "notes", "note, at DESC")
ON_A0 = "SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid = 'app.a_0'::regclass ORDER BY indexrelid"


def declared(*entries):
    return Config(indexes=entries)


def index(db, what, **options):
    return leafprobe.index(db.dsn, what, **options)


def outcomes(result):
    return [(action.reason, action.outcome) for action in result.actions]


def ours(db):
    return db.column(
        "SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indexrelid::regclass::text ~ '_lp' ORDER BY 1"
    )


@pytest.fixture
def one_leaf(db):
    db.history(days=[0], classes="a")("DROP INDEX app.history_id_idx")
    return db


def test_required_indexes_are_built_once(db):
    db.history()("DROP INDEX app.history_id_idx")
    what = config(list=Listing("at"))
    assert outcomes(index(db, what)) == [("missing", "done")] * 28
    assert {text.partition("btree ")[2] for text in ours(db)} == {"(id)", "(at)"}
    assert index(db, what).actions == ()
    assert db.publish(what).warnings == ()


@pytest.mark.parametrize(
    ("existing", "counts"),
    [
        ("(id)", True),
        ("(id DESC, at) INCLUDE (note)", True),
        ("(at, id)", False),
        ("(id) WHERE note <> ''", False),
        ("USING hash (id)", False),
    ],
)
def test_an_id_index_is_judged_by_definition(one_leaf, existing, counts):
    one_leaf(f"CREATE INDEX theirs ON app.a_0 {existing}")
    assert len(index(one_leaf, config()).actions) == (not counts)


@pytest.mark.parametrize(
    ("existing", "counts"),
    [
        (
            "(LOWER( note ), at DESC) INCLUDE (id) WITH (fillfactor = 50) WHERE kind IN ('a','b')",
            True,
        ),
        ("(lower(note) DESC, at) INCLUDE (id) WHERE kind IN ('a', 'b')", True),
        ("(lower(note), at) INCLUDE (id) WHERE kind IN ('a', 'b')", False),
        ("(lower(note), at DESC NULLS LAST) INCLUDE (id) WHERE kind IN ('a', 'b')", False),
        ("(upper(note), at DESC) INCLUDE (id) WHERE kind IN ('a', 'b')", False),
        ("(lower(note) text_pattern_ops, at DESC) INCLUDE (id) WHERE kind IN ('a', 'b')", False),
        ("(lower(note), at DESC) WHERE kind IN ('a', 'b')", False),
        ("(lower(note), at DESC) INCLUDE (id) WHERE kind IN ('a')", False),
        ("(lower(note), at DESC) INCLUDE (id)", False),
    ],
)
def test_a_declared_index_is_judged_by_definition(one_leaf, existing, counts):
    one_leaf(
        f"ALTER TABLE app.history ADD kind varchar(9); CREATE INDEX theirs ON app.a_0 {existing}"
    )
    what = declared(
        Index("app.history", "x", "lower(note), at DESC -- why", "kind IN ('a', 'b')", ["id"])
    )
    assert len(index(one_leaf, what).actions) == (not counts)
    assert index(one_leaf, what, prune=True).actions == ()
    leafprobe.uninstall(one_leaf.dsn, what, drop_indexes=True)
    assert one_leaf.column(ON_A0) == ["app.theirs"]


def test_one_index_may_meet_two_wants(one_leaf):
    twice = [Index("app.history", "a", "id"), Index("app.a_0", "b", "ID ASC")]
    what = Config([Table(**HISTORY)], twice)
    assert outcomes(index(one_leaf, what)) == [("missing", "done")]
    assert index(one_leaf, what, prune=True).actions == ()


def test_a_changed_definition_is_built_before_the_old_one_goes(one_leaf):
    index(one_leaf, declared(NOTES))
    changed = declared(Index("app.history", "notes", "note"))
    assert outcomes(index(one_leaf, changed)) == [("missing", "done"), ("replaced", "done")]
    assert [text.partition("btree ")[2] for text in ours(one_leaf)] == ["(note)"]


def test_the_old_one_stays_if_the_new_one_fails(one_leaf):
    one_leaf.add(one_leaf.value("SELECT now()"), note="not a number")
    index(one_leaf, declared(NOTES))
    before = ours(one_leaf)
    result = index(one_leaf, declared(Index("app.history", "notes", "(note::int)")), prune=True)
    assert (result.ok, outcomes(result)) == (False, [("missing", "failed"), ("invalid", "done")])
    assert "invalid input syntax" in result.actions[0].detail
    assert ours(one_leaf) == before


def test_undeclared_indexes_go_only_when_asked(one_leaf):
    index(
        one_leaf, Config([Table(**HISTORY)], [NOTES, Index("app.tasks", "t", "note", "tries > 0")])
    )
    assert "kept without --prune" in index(one_leaf, config()).warnings[0]
    pruned = index(one_leaf, config(), prune=True)
    assert outcomes(pruned) == [("undeclared", "done")]
    assert "kept without --all" in pruned.warnings[0]
    assert index(one_leaf, config(), prune=True, everywhere=True).actions[0].leaf == "app.tasks"
    assert "--drop-indexes" in leafprobe.uninstall(one_leaf.dsn, config()).notes[0]
    assert (
        len(leafprobe.uninstall(one_leaf.dsn, config(), drop_indexes=True, dry_run=True).removed)
        == 1
    )
    assert len(ours(one_leaf)) == 1
    leafprobe.uninstall(one_leaf.dsn, everything=True, drop_indexes=True)
    assert ours(one_leaf) == []


def test_a_lookalike_and_a_copy_are_not_ours(one_leaf):
    index(one_leaf, declared(NOTES))
    one_leaf(f"""
        CREATE INDEX a_0_notes_lp{"0" * 18} ON app.a_0 (at);
        CREATE TABLE app.x (LIKE app.a_0 INCLUDING ALL); ALTER TABLE app.a ATTACH PARTITION app.x DEFAULT
    """)
    assert len(leafprobe.uninstall(one_leaf.dsn, everything=True, drop_indexes=True).removed) == 1


def test_an_index_that_a_parent_index_has_adopted_stays(one_leaf):
    index(one_leaf, declared(NOTES))
    one_leaf("CREATE INDEX ON app.history (note, at DESC); CREATE INDEX ON app.history (id)")
    assert index(one_leaf, config(), prune=True).actions == ()


def test_names_fit_and_differ_for_long_leaves(db):
    db("CREATE TABLE app.t (id int) PARTITION BY LIST (id)")
    for n in range(3):
        name = identifier('"\n' + "é" * 30 + str(n))
        db(f"CREATE TABLE app.{name} PARTITION OF app.t FOR VALUES IN ({n})")
    what = declared(Index("app.t", "ü" * 30, "id"))
    planned = [action.sql for action in index(db, what, dry_run=True).actions]
    assert ours(db) == []
    assert [action.sql for action in index(db, what).actions] == planned
    names = db.column("SELECT relname FROM pg_class WHERE relname ~ '_lp'")
    assert len(set(names)) == 3
    assert all(map(tag_in, names))


def test_names_are_stable():
    assert (
        index_name("events_2026_01", "by_name", "(name)")
        == "events_2026_01_by_name_lpd38fdec422543e759b"
    )


def test_a_new_leaf_may_have_a_retired_ones_name(one_leaf):
    index(one_leaf, config())
    one_leaf("ALTER TABLE app.a DETACH PARTITION app.a_0; ALTER TABLE app.a_0 RENAME TO retired")
    one_leaf.leaf("a", 0)
    assert outcomes(index(one_leaf, config())) == [("missing", "done")]
    assert len(ours(one_leaf)) == 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"on": "nope"}, 'column "nope" does not exist'),
        ({"on": "note,"}, "syntax error"),
        ({"on": "(random())"}, "must be marked IMMUTABLE"),
        ({"on": "note", "where": "note"}, "must be type boolean"),
        ({"on": "note", "where": "id IN (SELECT id FROM app.tasks)"}, "cannot use subquery"),
        ({"on": "note", "include": ["nope"]}, 'column "nope" does not exist'),
        ({"on": "note); DROP TABLE app.tasks; --"}, "unbalanced"),
        ({"on": "note) WHERE (true"}, "unbalanced"),
        ({"on": "note", "where": "true; DROP TABLE app.tasks"}, "semicolon"),
        (
            {"on": "note", "where": r"note = E'\''); COMMIT; DROP TABLE app.tasks; --'"},
            "unbalanced",
        ),
        ({"on": "note /*", "where": "*/ true"}, "comment"),
        ({"on": " "}, "is empty"),
    ],
)
def test_a_bad_definition_is_refused_before_anything_is_built(one_leaf, keys, message):
    with pytest.raises(ConfigError, match=message):
        index(one_leaf, declared(NOTES, Index("app.history", "bad", **keys)))
    assert (ours(one_leaf), one_leaf("TABLE app.tasks")) == ([], [])


def test_the_server_also_refuses_a_second_statement(one_leaf, monkeypatch):
    monkeypatch.setattr(Index, "check_sql", lambda self: None)
    entry = Index("app.history", "bad", "note); COMMIT; DROP TABLE app.tasks; SELECT (1")
    with pytest.raises(ConfigError, match="multiple commands"):
        index(one_leaf, declared(entry))
    assert one_leaf("TABLE app.tasks") == []


def test_punctuation_in_a_value_is_fine(one_leaf):
    what = declared(Index("app.history", "x", "note", "note NOT IN (';)', $$'($$, '%s', E'\\\\')"))
    assert index(one_leaf, what).ok
    assert index(one_leaf, what).actions == ()


def test_an_all_rows_index_on_a_live_table_is_warned_of(one_leaf):
    def warnings(where):
        what = Config([Table(**HISTORY)], [Index("app.tasks", "x", "note", where)])
        return index(one_leaf, what, dry_run=True).warnings

    assert "consider a partial index" in warnings(None)[0]
    assert warnings("tries = 0") == ()


def test_status_and_the_command(db, tmp_path):
    db.history()
    path = tmp_path / "only_indexes.toml"
    path.write_text('[[index]]\ntable = "app.history"\nname = "notes"\non = "note"')
    options = ["--config", str(path), "--dsn", db.dsn]
    before = run("status", *options)
    assert (before.exit_code, "0/14" in before.stdout) == (3, True)
    ddl = run("index", "--dry-run", *options).stdout.splitlines()
    assert len(ddl) == 14
    db(ddl[0])
    assert run("index", *options).stdout.count("built") == 13
    assert run("index", *options).stdout == "all indexes are in place\n"
    scanner = db.client()
    scanner("SET enable_seqscan = off; SELECT * FROM app.history WHERE note = ''")
    scanner.connection.close()

    def row():
        return json.loads(run("status", "--json", *options).stdout)["indexes"][0]["indexes"][0]

    eventually(lambda: row()["scans"])
    assert (row()["covered"], row()["invalid"], row()["bytes"] >= 14 * 8192) == (14, 0, True)
    read_only = run("status", *options[:3], db.dsn + " options=-cdefault_transaction_read_only=on")
    assert (read_only.exit_code, "by name alone" in read_only.stderr) == (0, True)


def test_two_sets_of_readers_keep_each_others_indexes(one_leaf):
    old, new = config(list=Listing("at")), config(prefix="new", scope=["note"], list=Listing("at"))
    for what in new, old:
        one_leaf.publish(what)
        index(one_leaf, what)
    assert all(leafprobe.index_status(one_leaf.dsn, what)[0].ok for what in (old, new))
    before = ours(one_leaf)
    leafprobe.uninstall(one_leaf.dsn, old, drop_indexes=True)
    assert ours(one_leaf) == before
    leafprobe.uninstall(one_leaf.dsn, new, drop_indexes=True)
    assert ours(one_leaf) == []
