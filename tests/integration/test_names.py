"""Any legal name stays data."""

import pytest

import leafprobe
from leafprobe import Live
from leafprobe.sqltext.names import fit, parse_qualified, spell
from leafprobe.sqltext.quoting import identifier as q
from leafprobe.sqltext.quoting import literal
from tests.changes import BEGIN_WRITING
from tests.support import plain

NASTY = [
    "Mixed Case",
    "a\"b'c",
    "$$ $body$ $install$",
    "line\nbreak\r-- \u2028",
    "back\\slash %s {{ x }} :var",
    "日本語" * 6,
    "select",
    "*/ ; --",
    "h",
    "reader",
]
# PL/pgSQL's keywords, and every name that the templates use.
WORDS = """
    absolute alias all and array assert backward begin by call case chain close collate column
    commit constant continue current cursor debug declare default detail diagnostics do dump else
    elsif end errcode error exception execute exit fetch first for foreach forward found from get
    hint if import in info insert into is last log loop merge message move next no not notice null
    open option or perform prior query raise record relative return reverse rollback row_count
    rowtype scroll slice sqlstate stacked strict table then to type use_column use_variable using
    variable_conflict warning when while
    $1 $2 c h l i reader tree top child wanted oid app pg_catalog p_id p_ids p_changed p_probes
    v_route v_probe v_probes v_changed v_born_at v_ids v_left v_row
    location location_ leaf stage probes born_at live history
""".split()  # noqa: SIM905


@pytest.mark.parametrize("name", NASTY)
def test_as_schema_table_column_type_and_bound(db, name):
    table, live, key = f"{q(name)}.{q(name)}", f"{q(name)}.{q(name + 'L')}", q(name + "k")
    db(f"""
        CREATE SCHEMA {q(name)}; CREATE TYPE {q(name)}.{key} AS ENUM ({literal(name)}, 'b', 'c');
        CREATE TABLE {live} ({q(name)} text, {key} {q(name)}.{key});
        CREATE TABLE {table} (LIKE {live}) PARTITION BY LIST ({key});
        CREATE TABLE app.{q(name)} PARTITION OF {table} FOR VALUES IN ({literal(name)}, 'b');
        INSERT INTO {table} VALUES ({literal(name)}, {literal(name)});
    """)
    spelt = spell(name)
    what = plain(
        f"{spelt}.{spelt}",
        spelt,
        scope=[spell(name + "k")],
        provenance=[spelt],
        live=Live(f"{spelt}.{spell(name + 'L')}"),
    )
    db.publish(what)
    db.publish(what, force=True)
    assert db.status(what).state == "current"

    def reader(kind):
        return f"{q(name)}.{q(fit(name, '_' + kind))}"

    assert db(f"SELECT stage FROM {reader('provenance')}($1, $2)", name, name) == [("likely",)]
    db(f"BEGIN; TRUNCATE {table}; ROLLBACK")
    db(BEGIN_WRITING)
    for id_, rows in (name, 1), ("absent", 0):
        for kind in "lookup", "detail", "record":
            assert len(db(f"SELECT 1 FROM {reader(kind)}($1, $2)", id_, name)) == rows
        assert len(db(f"SELECT 1 FROM {reader('detail_many')}(ARRAY[$1], $2)", id_, name)) == rows
    db("COMMIT")
    db(f"DROP TABLE app.{q(name)}")
    assert db.status(what).reasons[0].code == "gone"


def test_columns_named_like_keywords_and_like_our_variables(db):
    columns = ", ".join(f"{q(word)} int DEFAULT {n}" for n, word in enumerate(WORDS))
    db(f"""
        CREATE TABLE app.live (id int, {columns});
        CREATE TABLE app.t (LIKE app.live INCLUDING DEFAULTS) PARTITION BY RANGE ((v_route + tree));
        CREATE TABLE app.t0 PARTITION OF app.t FOR VALUES FROM (0) TO (999);
        INSERT INTO app.t (id) VALUES (1); INSERT INTO app.live (id) VALUES (2);
    """)
    names = list(map(spell, WORDS))
    db.publish(plain(lookup=names, provenance=names, live=Live("app.live")))
    db("BEGIN; TRUNCATE app.t; ROLLBACK")
    db(BEGIN_WRITING)
    for id_, probes in (1, 2), (2, 1):
        row = db.value("SELECT to_json(p) FROM app.t_provenance($1) p", id_)
        assert list(row.values())[5:] == list(range(len(WORDS)))
        assert (row["probes"], row["probes_"]) == (probes, WORDS.index("probes"))
        assert (row["location__"], row["location_"]) == (
            WORDS.index("location"),
            WORDS.index("location_"),
        )
    for kind in "lookup(3)", "provenance(3)", "detail(3)", "record(3)", "detail_many('{3}')":
        assert db(f"SELECT 1 FROM app.t_{kind}") == []
    assert db.column("SELECT (history).h FROM app.t_record(1)") == [WORDS.index("h")]
    assert db.column("SELECT v_ids FROM app.t_detail_many('{1}')") == [WORDS.index("v_ids")]


def test_long_table_names_get_distinct_stable_readers(db):
    names = ["é" * 31 + end for end in "ab"]
    for name in names:
        db(f"CREATE TABLE app.{q(name)} (id int) PARTITION BY HASH (id)")
    both = leafprobe.Config([leafprobe.Table(f"app.{q(name)}", "id") for name in names])
    first = leafprobe.publish(db.dsn, both)
    assert len({reader for result in first for reader in result.readers}) == 12
    assert [r.readers for r in leafprobe.publish(db.dsn, both, force=True)] == [
        r.readers for r in first
    ]
    assert db(f"SELECT * FROM {first[0].readers[0]}(1)") == []


def test_a_database_in_another_encoding(new_db):
    db = new_db("TEMPLATE template0 ENCODING 'LATIN1'")
    db("CREATE TABLE app.é (ü text, k text) PARTITION BY LIST (k)")
    db(
        "CREATE TABLE app.ö PARTITION OF app.é FOR VALUES IN ('ß'); INSERT INTO app.é VALUES ('à', 'ß')"
    )
    db.publish(plain("app.é", "ü"))
    assert db.where("à", prefix="app.é").stage == "likely"
    assert db.status(plain("app.é", "ü")).state == "current"


@pytest.mark.parametrize("text", ["App.Events", ' "a.""b" . É$1 ', '"' + "é" * 40 + '".x'])
def test_names_are_read_as_the_server_reads_them(db, text):
    assert list(parse_qualified(text)) == db.value("SELECT parse_ident($1)::name[]", text)
