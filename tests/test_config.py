import pytest

from leafprobe import Config, ConfigError, Live, Table
from leafprobe.config import load
from leafprobe.names import fit, parse_qualified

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


def test_an_unreadable_file(tmp_path):
    with pytest.raises(ConfigError, match="cannot read the file"):
        load(tmp_path)
    (tmp_path / "x").write_text(TEXT, encoding="latin-1")
    with pytest.raises(ConfigError, match="line 2 is not UTF-8"):
        load(tmp_path / "x")


@pytest.mark.parametrize("text", ["App.Events", ' "a.""b" . É$1 ', '"' + "é" * 40 + '".x'])
def test_names_are_read_as_the_server_reads_them(db, text):
    assert list(parse_qualified(text)) == db.value("SELECT parse_ident($1)::name[]", text)


def test_long_names_fit_and_stay_distinct():
    names = {fit("é" * 31 + end, "_lookup") for end in "ab"}
    assert len(names) == 2
    assert all(len(name.encode()) <= 63 and name.endswith("_lookup") for name in names)
