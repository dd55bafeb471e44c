"""How long `advise` takes for 5,000 statements."""

import itertools
import time

import leafprobe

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
