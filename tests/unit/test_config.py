import pytest

from leafprobe import Config, ConfigError, Listing, Live, Table
from leafprobe.codegen import kinds
from leafprobe.config import load
from leafprobe.sqltext.names import fit

TEXT = """\
[[table]]
name = '"My Schema"."Évents"'
id = "task_id"
skew = "1.5min"
lookup = ["a"]
live = { name = "app.tasks", id = "id" }
"""
EXPECTED = Config(
    [
        Table(
            '"My Schema"."Évents"',
            "task_id",
            skew="1.5min",
            lookup=["a"],
            live=Live("app.tasks", "id"),
        )
    ]
)
ENTRY = '[[table]]\nname = "t"\nid = "id"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_as_editors_save_it(tmp_path, encoding, newline):
    path = tmp_path / "any.toml"
    path.write_text(TEXT, encoding=encoding, newline=newline)
    assert load(path) == EXPECTED


def test_the_working_directory_is_searched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match=r"no leafprobe\.toml or pyproject\.toml"):
        load()
    (tmp_path / "pyproject.toml").write_text("[project]")
    with pytest.raises(ConfigError, match=r"no \[tool.leafprobe\]"):
        load()
    (tmp_path / "pyproject.toml").write_text(TEXT.replace("[[", "[[tool.leafprobe."))
    assert load() == EXPECTED
    (tmp_path / "leafprobe.toml").write_text(ENTRY)
    assert load() == Config([Table("t", "id")])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[table]\n", "not valid TOML.*line 1"),
        ("", "nothing in it"),
        ("[table]\nname = 't'", r"head each one with \[\[table\]\]"),
        ("table = [1]", "expected a table of keys"),
        ("[[tables]]", 'unknown key "tables"\nhint: did you mean "table"'),
        ("[[table]]\nname = 't'", r"\[\[table\]\] 1: id is missing"),
        (
            ENTRY * 2 + "lokup = []",
            r'\[\[table\]\] 2: unknown key "lokup"\nhint: did you mean "lookup"',
        ),
        (ENTRY + "live = { name = 'l', key = 'k' }", 'unknown key "live.key"'),
        (ENTRY + "live = 'l'", "live must be a table of keys"),
        (ENTRY + "lookup = 'a'", "lookup must be a list"),
        (ENTRY + "lookup = [1]", "lookup must be a string"),
        (ENTRY + "scope = ['ID']", "scope holds the id"),
        (ENTRY + "skew = 5", "skew must be a string"),
        (ENTRY + "skew = '-5s'", "'-5s' is not a duration"),
        (ENTRY + "prefix = ''", "prefix: '' is not a valid SQL name"),
        (ENTRY + "prefix = 'a; DROP TABLE t'", "not a valid SQL name"),
        (
            ENTRY + "scope = ['lower(a)']",
            "scope: .* is an expression, and each entry must be a column",
        ),
        (ENTRY + "lookup = ['a || b']", "lookup: .* is an expression"),
        (ENTRY + "provenance = ['a::text']", "provenance: .* is an expression"),
        (ENTRY + "list = { order_by = 'a - b' }", "the order must be a column"),
        (ENTRY + "live = { name = 'l', id = 'a[1]' }", "live.id: .* an id must be a column"),
        ("[[table]]\nname = 't'\nid = '(a, b)'", "several columns.*\nhint: .*scope"),
        ("[[table]]\nname = 't'\nid = 'my-id'", "hint: .*double quotes"),
        ("dsn = 'postgres://u:hunter2@h/d'", "never holds credentials"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    path = tmp_path / "leafprobe.toml"
    path.write_text(text)
    with pytest.raises(ConfigError, match=message) as caught:
        load(path)
    assert str(path) in str(caught.value)
    assert "hunter2" not in str(caught.value)


HUGE = {
    "arrays": ("x = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
    "open brackets": ("x = " + "[" * 5000, "nested too deeply"),
    "inline tables": ("x = " + "{a=" * 5000 + "1" + "}" * 5000, "nested too deeply"),
    "dotted key": (ENTRY + "skew" + ".a" * 100_000 + " = 1", "nested too deeply"),
    "inline key": ("x = {" + '"a" . ' * 100_000 + "a = 1}", "nested too deeply"),
    "header": ("[" + "a." * 100_000 + "a]", "nested too deeply"),
    "mixed": (ENTRY + "skew = " + ("{" + "a." * 90 + "a=") * 90 + "1" + "}" * 90, "too deeply"),
    "number": (ENTRY + "skew = " + "9" * 5000, "number that is too long"),
    "hex number": (ENTRY + "skew = 0x" + "f" * 5000, "number that is too long"),
    "value": (ENTRY + f"prefix = '{'a ' * 100_000}'", "prefix: .* is not a valid SQL name"),
    "key": ("a" * 100_000 + " = 1", "unknown key"),
    "file": ("#" * 2**24 + "\n", "larger than 16 MB"),
}


@pytest.mark.parametrize("case", HUGE)
def test_a_huge_config_gets_a_short_refusal(tmp_path, case):
    text, message = HUGE[case]
    (tmp_path / "x").write_text(text)
    with pytest.raises(ConfigError, match=message) as caught:
        load(tmp_path / "x")
    assert len(str(caught.value)) < 1000


def test_a_quoted_column_may_look_like_an_expression():
    assert Table("t", '"(a->>b), c"').id == '"(a->>b), c"'


def test_an_unreadable_file(tmp_path):
    with pytest.raises(ConfigError, match="cannot read the file"):
        load(tmp_path)
    (tmp_path / "x").write_text(TEXT, encoding="latin-1")
    with pytest.raises(ConfigError, match="line 2 is not UTF-8"):
        load(tmp_path / "x")


def test_long_names_fit_and_stay_distinct():
    names = {fit("é" * 31 + end, "_lookup") for end in "ab"}
    assert len(names) == 2
    assert all(len(name.encode()) <= 63 and name.endswith("_lookup") for name in names)


NEED_A_UNIQUE_ID = {"live": Live("l"), "list": Listing("at"), "lookup": ["a"], "provenance": ["a"]}
READERS = {"lookup", "provenance", "detail", "detail_many"}
WRITERS = {"lock", "update", "delete", "delete_many"}


@pytest.mark.parametrize("key", NEED_A_UNIQUE_ID)
def test_what_needs_a_unique_id_is_refused_with_the_reason(key):
    with pytest.raises(ConfigError, match=rf"{key} cannot go with unique = false, as \w+"):
        Table("t", "id", unique=False, **{key: NEED_A_UNIQUE_ID[key]})


@pytest.mark.parametrize("key", ["unique", "write"])
def test_a_flag_in_quotes_is_refused(key):
    with pytest.raises(ConfigError, match=f"{key} must be true.* false.*, not 'false'"):
        Table("t", "id", **{key: "false"})


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        ({}, READERS),
        ({"write": True}, READERS | WRITERS | {"claim"}),
        ({"unique": False}, {"rows", "rows_many"}),
        ({"unique": False, "write": True}, WRITERS | {"rows", "rows_many"}),
    ],
)
def test_each_new_function_is_opt_in(keys, names):
    assert {kind.name for kind in kinds.wanted(Table("t", "id", **keys))} == names
