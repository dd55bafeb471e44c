"""All that a program written against the release can name is still there, in the same order."""

import json
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import Database, bounds, day, in_thread

from .observing import RANDOM

HERE = Path(__file__).parent
EVERY_KEY = "--json --config every_key.toml"
# With the release's exit code. The order leaves something in each list that the JSON can hold.
# Each kind of reader takes seconds to lint, so most steps that render share one config.
STEPS = [
    ("seal --json", 0),
    ("install --json", 0),
    ("status --json", 0),
    ("init --json --dry-run", 0),
    ("bench --json --seconds 0.1", 0),
    (f"render {EVERY_KEY}", 0),
    ("verify --json --sample 20", 0),
    (f"status {EVERY_KEY}", 3),
    (f"index {EVERY_KEY}", 0),
    (f"publish {EVERY_KEY}", 0),
    (f"plans {EVERY_KEY} --analyze", 3),
    # Otherwise the schema could still be the one that the release installed.
    ("sql DROP SCHEMA leafprobe CASCADE", None),
    ("install --json", 0),
    ("describe sql", None),
    (f"sql CREATE TABLE app.later PARTITION OF app.a {bounds(2)}", None),
    (f"watch {EVERY_KEY} --no-indexes", 0),
    (f"sql CREATE TABLE app.earlier PARTITION OF app.a {bounds(-6)}", None),
    ("seal --json --dry-run", 0),
    (f"sql INSERT INTO app.history VALUES ('{RANDOM}', 'a', '{day(0)}')", None),
    ("verify --json --sample 1000", 3),
    ("unseal --json --dry-run", 0),
    ("uninstall --json --all --drop-indexes", 0),
    ("publish --json --table app.nowhere --id id", 2),
    ("publish --json --no-such-flag", 2),
    ("sql CREATE FUNCTION app.history_detail(p_id uuid) RETURNS int RETURN 1", None),
    ("publish --json", 1),
]


@pytest.fixture(scope="module")
def surfaces(server, original, release, today):
    def describe(program, name):
        create = f"CREATE DATABASE {name} OWNER owner TEMPLATE {original.name}"
        server.run("psql", "-X", server.dsn(), "-c", create)
        with closing(Database(server, name)) as db:
            steps = [step for step, _ in STEPS]
            return json.loads(program.python(db, HERE / "describe.py", *steps).stdout)

    then = in_thread(describe, release, f"{original.name}_then")
    now = describe(today, f"{original.name}_now")
    return then.result(150), now


def pairs(surfaces, part, at_least):
    then, now = (surface[part] for surface in surfaces)
    assert len(then) >= at_least
    assert not then.keys() - now.keys()
    return [(name, then[name], now[name]) for name in then]


def assert_starts_with(now, then, name):
    assert now[: len(then)] == then, name


def assert_in_order(now, then, name):
    assert [item for item in now if item in then] == list(then), name


def test_python(surfaces):
    for name, then, now in pairs(surfaces, "python", 45):
        # Left out, it no longer reads as vouched for.
        then = (
            json.loads(json.dumps(then).replace('"unique=True"', '"unique=None"'))
            if name == "Table"
            else then
        )
        for part in "is", "members":
            assert set(then[part]) <= set(now[part]), name
        for part in "positional", "fields":
            assert_starts_with(now.get(part, []), then.get(part, []), name)
        before, after = ([*x.get("positional", []), *x.get("keyword", [])] for x in (then, now))
        assert_in_order(after, before, name)
        # Users build only what is exported.
        if "." not in name or name.startswith("Watcher."):
            assert all("=" in added for added in after if added not in before), name


def test_flags(surfaces):
    for command, then, now in pairs(surfaces, "flags", 15):
        assert "--help" in then
        assert then.items() <= now.items(), command
        assert_in_order(now, then, command)


def test_exit_codes(surfaces):
    expected = [(line, code) for line, code in STEPS if code is not None]
    for surface in surfaces:
        assert [(run["line"], run["code"]) for run in surface["runs"]] == expected


def keys(value, path, found):
    """The keys of the objects at each path, with the type of each value that is not null."""
    if isinstance(value, list):
        for item in value:
            keys(item, f"{path}[]", found)
    elif isinstance(value, dict):
        for key, item in value.items():
            types = found.setdefault(path, {}).setdefault(key, set())
            if item is not None:
                types.add("float" if type(item) is int else type(item).__name__)
            keys(item, f"{path}.{key}", found)


def test_json_keys(surfaces):
    shapes = [{"json": {}}, {"json": {}}]
    for surface, shape in zip(surfaces, shapes, strict=True):
        for run in surface["runs"]:
            keys(run["json"], run["line"].split()[0], shape["json"])
    for path, then, now in pairs(shapes, "json", 30):
        assert_in_order(now, then, path)
        assert all(types <= now[key] for key, types in then.items()), path


def test_config_keys(surfaces):
    """Both have taken this file, so it only remains to show that it has every key of 0.1.0."""
    config = tomllib.loads((HERE / "every_key.toml").read_text())
    (table,), (index,), (query,) = config["table"], config["index"], config["query"]
    entries = {"Table": table, "Index": index, "Query": query}
    for name, entry in (entries | {"Live": table["live"], "Listing": table["list"]}).items():
        assert set(entry) == set(surfaces[0]["python"][name]["fields"]) - {"unique", "write"}
    codes = [run["code"] for run in surfaces[1]["runs"] if run["line"] == f"publish {EVERY_KEY}"]
    assert codes == [0]


def test_sql_functions(surfaces):
    for name, then, now in pairs(surfaces, "functions", 14):
        assert now["returns"] == then["returns"], name
        assert_starts_with(now["columns"], then["columns"], name)
        assert_starts_with(now["arguments"], then["arguments"], name)
        assert all(" DEFAULT " in added for added in now["arguments"][len(then["arguments"]) :])


def test_view_columns(surfaces):
    then, now = (surface["view"] for surface in surfaces)
    assert len(then) >= 6
    assert_starts_with(now, then, "leafprobe.status")
