import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from leafprobe.cli import main
from leafprobe.cli.options import Options
from leafprobe.database import Deadline
from tests.cli import TABLE, run
from tests.support import config

ROOT = Path(__file__).parents[2]


def test_status_publish_status(db):
    options = [*TABLE, "--prefix", "task", "--dsn", db.history().dsn]
    before = run("status", *options)
    assert (before.exit_code, before.stdout.splitlines()[0]) == (
        3,
        "app.history [task]: missing (14 leaves)",
    )
    assert "app.task_lookup" in run("publish", *options).stdout
    assert run("publish", *options).stdout == "app.history [task]: current (14 leaves)\n"
    assert run("status", *options).exit_code == 0
    db.leaf("a", 5)
    after = run("status", "--json", *options)
    (table,) = json.loads(after.stdout)["tables"]
    assert (after.exit_code, table["state"]) == (3, "stale")
    assert table["reasons"] == [{"code": "added", "text": "a leaf added: app.a_5"}]


def test_data_goes_to_stdout_and_the_rest_to_stderr(db):
    db.history()("DROP INDEX app.history_id_idx")
    result = run("publish", "-v", "--json", "--dry-run", *TABLE, LEAFPROBE_DSN=db.dsn)
    assert json.loads(result.stdout)["tables"][0]["outcome"] == "would publish"
    assert "linting" in result.stderr
    assert "warning: app.history: no usable index" in result.stderr
    db(run("render", "-v", *TABLE, DATABASE_URL=db.dsn).stdout)
    assert run("status", *TABLE, DATABASE_URL=db.dsn).exit_code == 3
    assert "leaf 14 of 14" in run("index", *TABLE, DATABASE_URL=db.dsn).stderr
    assert run("status", *TABLE, DATABASE_URL=db.dsn).exit_code == 0


def test_the_ways_to_name_a_database(db):
    db.history(days=[])
    host = str(db.server.directory)
    rest = f"://owner@/{db.name}?host={host}&port=5432"
    for url in (
        *(scheme + rest for scheme in ("postgres", "postgresql+psycopg", "jdbc:postgresql")),
        f"postgresql+asyncpg{rest}&ssl=disable",
        f"jdbc:postgresql{rest}&ssl=false&currentSchema=app",
        f' "postgresql{rest}&schema=public&pgbouncer=true"\n',
    ):
        assert run("status", *TABLE, LEAFPROBE_DSN=url, DATABASE_URL="broken").exit_code == 3
    assert run("status", *TABLE, "--dsn", db.dsn, LEAFPROBE_DSN="broken").exit_code == 3
    assert (
        run(
            "status", *TABLE, PGHOST=host, PGPORT="5432", PGUSER="owner", PGDATABASE=db.name
        ).exit_code
        == 3
    )


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--table", "app.nope", "--id", "id"], 2, "there is no table app.nope"),
        (["--table", "app.history", "--id", "nope"], 2, 'has no column "nope"'),
        (["--table", "app.history", "--id", "(note->>'a')"], 2, "an id must be a column"),
        (["--table", "app.history", "--id", "\udce9"], 2, "is not UTF-8"),
        (["--table", "app.history"], 2, "--table and --id go together"),
        (["--config", "nope.toml"], 2, "nope.toml: cannot read"),
        (["--config", "x", *TABLE], 2, "cannot go with"),
        ([*TABLE, "--timeout", "0"], 2, "must be a positive number"),
        ([*TABLE, "--dsn", "postgres:///d?pool=5"], 2, 'libpq does not know: "pool"'),
        ([*TABLE, "--dsn", "host=/nonexistent"], 1, "cannot connect to PostgreSQL"),
    ],
)
@pytest.mark.parametrize("command", ["publish", "render", "status"])
def test_bad_input(db, command, arguments, code, message):
    result = run(command, *arguments, LEAFPROBE_DSN=db.history(days=[]).dsn)
    assert (result.exit_code, result.stdout) == (code, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert db.functions() == []


@pytest.mark.parametrize(
    "dsn",
    [
        "host=/nonexistent password=hunter2",
        "host=/nonexistent password=my hunter2",
        "postgres://u:hunter2@/d?host=/nonexistent",
        "postgres://u:a@hunter2@/d?host=/nonexistent",
        "postgres://u:hunter2/a@/d?host=/nonexistent",
        "postgres://u:%hunter2@/d?host=/nonexistent",
        "mysql://u:hunter2@/d",
        "postgres://u:a/?hunter2=b@/d",
        "postgres:///d?host=/nonexistent&password=a&hunter2=b",
    ],
)
def test_a_password_is_never_printed(dsn):
    result = run("publish", "-v", *TABLE, "--dsn", dsn)
    assert result.exit_code in (1, 2)
    assert "error:" in result.stderr
    assert "hunter2" not in result.output


@pytest.mark.parametrize(
    "arguments",
    [
        ["postgres://u:hunter2@/d"],
        ["--dsn", "host=/nonexistent", "password=hunter2"],
        ["--config", "postgres://u:hunter2@/d"],
    ],
)
def test_nor_is_one_in_the_wrong_place(arguments):
    result = run("publish", "-v", *arguments)
    assert (result.exit_code, "--dsn" in result.stderr) == (2, True)
    assert "hunter2" not in result.output


@pytest.mark.parametrize(
    "dsn",
    [
        "postgres://u:hunter2@/d",
        '"postgres://u:hunter2@/d"',
        "postgres://u%3Ahunter2@/d",
        "host=/nonexistent password=hunter2",
    ],
)
def test_nor_one_that_is_given_to_any_other_option(dsn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, command in main.commands.items():
        for flag in {p.opts[-1] for p in command.params if not p.is_flag} - {"--dsn"}:
            result = run(name, "-v", flag, dsn)
            assert (result.exit_code, "follows --dsn" in result.stderr) == (2, True), (name, flag)
            assert "hunter2" not in result.output
    assert not list(tmp_path.iterdir())


def test_a_quoted_name_may_look_like_a_password(db):
    db('CREATE TABLE app.t ("password=" int) PARTITION BY HASH ("password=")')
    assert run("status", "--table", "app.t", "--id", '"password="', "--dsn", db.dsn).exit_code == 3


def test_the_flags_keep_the_published_settings(db):
    id_ = db.history(days=[-2, 0]).value("SELECT id FROM app.a_0 LIMIT 1")
    db("ALTER TABLE app.tasks ADD class text")
    scoped = config(scope=["class"], skew="1min")
    db.publish(scoped)
    before = db.functions()
    for command in "publish", "status", "verify --sample 5", "plans", "index", "render":
        result = run(*command.split(), "--table", "APP.history", "--id", "ID", "--dsn", db.dsn)
        assert result.exit_code == 0, command
        assert "published settings for skew, scope, lookup, provenance, live" in result.stderr
    assert db.functions() == before
    db.leaf("a", 2)
    for command in "publish", "seal", "publish", "status", "unseal", "status":
        assert run(*command.split(), *TABLE, "--dsn", db.dsn).exit_code == 0, command
        assert db.where(id_, "a").leaf == "app.a_0"
    assert db.status(scoped).state == "current"


def test_another_prefix_starts_afresh(published):
    result = run("render", *TABLE, "--prefix", "p", "--dsn", published.dsn)
    assert (result.exit_code, "tasks" in result.stdout, result.stderr) == (0, False, "")


@pytest.mark.parametrize(
    ("change", "table", "id_"),
    [
        ("", "app.history", "note"),
        ("ALTER TABLE app.history RENAME TO past", "app.past", "note"),
        ("CREATE TABLE app.past (LIKE app.history) PARTITION BY LIST (class)", "app.past", "id"),
    ],
)
def test_another_id_or_table_is_told_what_goes(published, change, table, id_):
    published(change)
    flags = ["--table", table, "--id", id_, "--prefix", "history", "--dsn", published.dsn]
    said = run("status", *flags).stderr
    assert "the readers with this prefix are for app.history by id" in said
    assert "the settings for lookup, provenance, live, and drops app.history_record;" in said


@pytest.mark.parametrize(("table", "id_"), [("past", "id"), ("history", "key"), ("past", "key")])
def test_the_published_settings_outlast_a_rename(sealed, table, id_):
    row = sealed.one("SELECT id, note FROM app.a_0 LIMIT 1")
    if id_ != "id":
        sealed(f"ALTER TABLE app.history RENAME id TO {id_}")
    if table != "history":
        sealed(f"ALTER TABLE app.history RENAME TO {table}")
    flags = ["--table", f"app.{table}", "--id", id_, "--prefix", "history", "--dsn", sealed.dsn]
    result = run("publish", *flags)
    assert result.exit_code == 0, result.stderr
    assert "published settings for lookup, provenance, live, seal" in result.stderr
    assert sealed.value("SELECT note FROM app.history_lookup($1)", row.id) == row.note
    assert sealed.value("SELECT location FROM app.history_record($1)", row.id) == "HISTORY"


def test_unseal_warns_of_a_watcher_only_while_seal_stays_on(sealed, tmp_path):
    (tmp_path / "c").write_text('[[table]]\nname = "app.history"\nid = "id"\nseal = true')
    by_file = run("unseal", "--dry-run", "--config", str(tmp_path / "c"), "--dsn", sealed.dsn)
    assert "a watcher seals it again" in by_file.stderr
    by_flags = run("unseal", *TABLE, "--dsn", sealed.dsn)
    assert ("unsealed 10" in by_flags.stdout, "watcher" in by_flags.stderr) == (True, False)


def test_the_steps_of_a_command_share_its_timeout():
    options = Options(None, None, None, None, None, 10, False, False)
    object.__setattr__(options, "started", options.started - 4)
    assert options.timeout <= 6
    assert Deadline(options.timeout).error().message == "gave up after 10 s"


@pytest.mark.parametrize("command", main.commands)
def test_help_has_an_example(command):
    assert f"leafprobe {command}" in run(command, "--help").stdout.partition("Example")[2]


def test_make_publish_functions(db):
    db("""CREATE TABLE app."It's $5" ("I d" int) PARTITION BY HASH ("I d")""")
    variables = [f"DSN={db.dsn} password=hunter2", 'TABLE=app."It\'s $5"', 'ID="I d"']
    command = ["make", "publish-functions", f"BIN={Path(sys.executable).parent}", *variables]
    command += ["--assume-old=.venv/installed"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "hunter2" not in done.stdout + done.stderr
    assert db("""SELECT * FROM app."It's $5_lookup"(1)""") == []


def test_the_demo_shows_four_statements_beside_the_plain_ones_and_leaves_no_server(monkeypatch):
    from leafprobe.demo import tour

    servers = []
    monkeypatch.setattr(
        tour, "Server", lambda make=tour.Server: servers.append(make()) or servers[0]
    )
    result = run("demo", "--days", "4", "--rows", "500")
    lookup, _, bench, read, miss, children, update = result.stdout.strip().split("\n\n")
    assert "HISTORY" in lookup
    assert "locks" in bench
    for shown, function, answer, rows in [
        (read, "task_detail", "COMPLETED", 1),
        (miss, "task_detail", "no row", 1),
        (children, "children_rows", "COMPLETED", 3),
        (update, "task_match", "CANCELLED", 1),
    ]:
        _, plain, ours, *answers = shown.splitlines()
        assert ("app.task_history" in plain, function in ours) == (True, True)
        assert [line.endswith(answer) for line in answers] == [True] * rows
    assert not servers[0].directory.exists()


def test_a_wheel_works_outside_the_checkout(db, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, timeout=120)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "zipfile", "-e", wheel, tmp_path / "site"], check=True)
    script = (
        "import leafprobe.cli, leafprobe.sqltext.sqlfiles as s; print(s.ROOT); leafprobe.cli.main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "publish", *TABLE, "--dsn", db.history().dsn],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.stdout.startswith(f"{tmp_path}/site/leafprobe/sql\napp.history: published")
