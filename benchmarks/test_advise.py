"""How long `advise` takes for 5,000 statements."""

import itertools
import time
from functools import partial

import leafprobe
from benchmarks.orms import sealed_copy
from benchmarks.racing import Contender, warm

STATEMENTS = 5000
UNALIKE_SECONDS = 15
COLUMNS = ("task_id", "class", "ended_at", "enqueued_at", "status", "fingerprint")
BY_ID = (
    "SELECT {columns} FROM app.task_history AS t{n} WHERE task_id = $1",
    "SELECT {columns} FROM app.task_history AS t{n} WHERE task_id IN ($1, $2, $3)",
    "SELECT {columns} FROM app.task_history AS t{n} WHERE task_id = $1 AND status = $2 LIMIT $3",
    "SELECT {columns} FROM app.task_history AS t{n} WHERE ended_at > now() - interval $1",
    "UPDATE app.task_history AS t{n} SET status = $2 WHERE task_id = $1 RETURNING {columns}",
)
ELSEWHERE = ("SELECT fingerprint FROM app.tasks AS t{n} WHERE id = $1",)
# Each join has a condition of its own, so no two plans are alike.
UNALIKE = (
    "SELECT h.status FROM app.tasks AS t JOIN app.task_history AS h ON h.task_id = t.id "
    "WHERE t.id = $1 AND length(t.fingerprint) <> {n}",
)


def texts(forms, count):
    lists = itertools.cycle(itertools.permutations(COLUMNS, 4))
    return [forms[n % len(forms)].format(n=n, columns=", ".join(next(lists))) for n in range(count)]


def timed(dsn, path, statements, timeout):
    path.write_text(";\n".join(statements))
    start = time.perf_counter()
    advice = leafprobe.advise(dsn, file=path, timeout=timeout)
    assert advice.statements
    assert set(advice.skipped) <= {"timeout"}
    return time.perf_counter() - start, advice.total - advice.skipped.get("timeout", 0)


def test_five_thousand_statements(dataset, report, benchmark, tmp_path):
    table, path, tenth = dataset("uuid7", 510), tmp_path / "statements.sql", STATEMENTS // 10
    workloads = {
        "a tenth": texts(BY_ID, tenth) + texts(ELSEWHERE, STATEMENTS - tenth),
        "all": texts(BY_ID, STATEMENTS),
    }

    def run():
        for share, statements in workloads.items():
            seconds, judged = timed(table.dsn, path, statements, 120)
            assert judged == STATEMENTS
            title = f"advise, {table}: {STATEMENTS:,} statements, {share} on the table"
            report.target(title, seconds, "s", most=60)
        seconds, judged = timed(table.dsn, path, texts(UNALIKE, STATEMENTS), UNALIKE_SECONDS)
        report.figure(
            f"advise, {table}: joins with no two plans alike", judged / seconds, "a second"
        )

    benchmark.pedantic(run)


def test_following_the_advice(dataset, medians, report, tmp_path):
    table, dsn = sealed_copy(dataset, 510)
    hundreds = [
        ids[n : n + 100] for ids in map(table.week, range(1, 4)) for n in range(0, 900, 100)
    ]
    update = "UPDATE app.task_history SET status = status WHERE task_id = {} RETURNING 1"
    cases = {
        "a read": ("SELECT * FROM app.task_history WHERE task_id = $1", table.hits),
        "a read of 100 ids": ("SELECT * FROM app.task_history WHERE task_id = ANY($1)", hundreds),
        "a lock": ("SELECT * FROM app.task_history WHERE task_id = $1 FOR UPDATE", table.hits),
        "an update": (update.format("$1"), table.hits),
        "an update of 100 ids": (update.format("ANY($1)"), hundreds),
    }
    (path := tmp_path / "statements.sql").write_text(";\n".join(sql for sql, _ in cases.values()))
    advised = leafprobe.advise(dsn, file=path).statements
    entries = {}
    for (name, (sql, given)), each in zip(cases.items(), advised, strict=True):
        entries[f"{name}, plain"] = Contender(dsn, sql), given
        entries[f"{name}, rewritten"] = Contender(dsn, each.rewritten), given
    took = medians("following the advice", entries, 20, partial(warm, seconds=1))
    for name in cases:
        gain = took[f"{name}, plain"] / took[f"{name}, rewritten"]
        report.target(f"following the advice, {name}: plain / rewritten", gain, least=1)
