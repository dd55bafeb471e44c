"""What `advise` prints is applied, and each statement is run as it was and as it is rewritten."""

import pytest

import leafprobe
from tests.support import bounds, day

DAYS = 40
SCHEMA = f"""
    CREATE TABLE app.jobs (id int8, day timestamptz NOT NULL, state text, batch int8, "é" int, PRIMARY KEY (id, day))
        PARTITION BY RANGE (day);
    CREATE INDEX ON app.jobs (batch);
    CREATE TABLE app.fees (job_id int8 NOT NULL, at timestamptz NOT NULL) PARTITION BY RANGE (at);
    CREATE INDEX ON app.fees (job_id);
    CREATE TABLE app.beats (id uuid NOT NULL, tenant int NOT NULL, device int NOT NULL, ref int NOT NULL, at timestamptz NOT NULL)
        PARTITION BY RANGE (at);
    CREATE INDEX ON app.beats (tenant, device, at DESC NULLS LAST); CREATE INDEX ON app.beats (tenant, ref);
    CREATE TABLE app.links (n int PRIMARY KEY, job int8);
    {"".join(f"CREATE TABLE app.{t}_{n} PARTITION OF app.{t} {bounds(-n)};" for t in ("jobs", "fees", "beats") for n in range(DAYS))}
    INSERT INTO app.jobs SELECT n, '{day(1 - DAYS)}'::timestamptz + n * interval '864s', 'new', n / 4
    FROM generate_series(0, {DAYS * 100 - 1}) n;
    INSERT INTO app.fees SELECT id, day FROM app.jobs, generate_series(1, 2) n WHERE n = 1 OR id % 500 = 0;
    INSERT INTO app.beats SELECT md5(id::text)::uuid, id % 2, id % 10, id / 2, day FROM app.jobs;
    INSERT INTO app.links SELECT id, id FROM app.jobs; ANALYZE
"""  # fmt: skip
JOBS, ONE, SOME = "SELECT * FROM app.jobs", (500,), ([500, 501, 2000, 99999],)
NEWEST = "SELECT * FROM app.beats b WHERE tenant = $1 AND device = $2 {}ORDER BY at DESC{} LIMIT 5"
# Each with its values, and with what the rewritten one has.
STATEMENTS = {
    f"{JOBS} WHERE id = $1": (ONE, "FROM app.jobs_detail($1) AS jobs WHERE id = $1"),
    'SELECT "é", app.jobs.state FROM app.jobs WHERE (500 + 1) = app.jobs.id': ((), "jobs.state FROM app.jobs_detail(500 + 1)"),
    f"{JOBS} j\n  WHERE j.id IN ($1, $2)\n    AND state = 'new'": ((5, 3000), "(ARRAY[$1, $2]::int8[]) j\n  WHERE j.id IN ($1, $2)\n    AND state = 'new'"),
    f"{JOBS} WHERE id = 5 OR id = CAST($1 AS int8)": (ONE, "detail_many(ARRAY[5, CAST($1 AS int8)]::int8[])"),
    "SELECT count(*) FROM app.jobs WHERE batch = ANY($1)": (([7, 300],), "app.batch_jobs_rows_many($1)"),
    "SELECT j.* FROM app.links l LEFT JOIN app.jobs j ON j.id = l.job WHERE l.n = $1": (ONE, "JOIN app.jobs_detail(l.job) j"),
    f"{JOBS} WHERE id = $1 AND day < '{day(-1)}'": (ONE, "app.jobs_detail($1)"),
    "SELECT * FROM app.fees WHERE job_id = $1": (ONE, "_rows($1)"),
    "SELECT * FROM app.beats WHERE tenant = $1 AND ref = $2": ((1, 250), "_rows($2, $1)"),
    NEWEST.format("", ""): ((1, 3), "_list(5, $2, $1) b"),
    NEWEST.format("AND (at, id) < ($3, $4) ", ", id DESC"): ((1, 3, day(-3), "0" * 32), "_list(5, $2, $1, $3, $4) b"),
    f"{JOBS} WHERE id = $1 FOR UPDATE SKIP LOCKED": (ONE, "id = $1 AND app.jobs_match(jobs, $1) FOR UPDATE"),
    "UPDATE app.jobs SET state = state || '!' WHERE id = $1 AND state = 'new' RETURNING day": (ONE, "'!' WHERE id = $1 AND app.jobs_match(jobs, $1) AND state = 'new'"),
    "UPDATE app.jobs AS state SET day = day WHERE id = 5 OR id = $1": (ONE, "(id = 5 OR id = $1) AND app.jobs_match_many(state.*, ARRAY[5, $1]::int8[])"),
    "UPDATE app.jobs SET state = 'new' WHERE id = ANY($1)": (SOME, "app.jobs_match_many(jobs, $1)"),
    "UPDATE app.jobs j SET state = v.s FROM unnest($1::int8[], $2::text[]) v (i, s) WHERE j.id = v.i": (([5, 900], ["a", "b"]), "app.jobs_match_many(j.*, $1::int8[])"),
    "WITH gone AS (DELETE FROM app.jobs WHERE id = ANY($1) RETURNING id) SELECT count(*) FROM gone": (SOME, "app.jobs_match_many(jobs.*, $1)"),
    "DELETE FROM app.fees f USING app.jobs j WHERE j.id = $1 AND f.job_id = $1": (ONE, "_match(f.*, $1)"),
    "UPDATE app.jobs job SET state = 'x' FROM app.links WHERE id = $1 AND n = 1": (ONE, "match(job.*, $1)"),
    f"{JOBS} WHERE id = $1 UNION ALL {JOBS} WHERE id = 9 AND day < now()": (ONE, "jobs_detail(9)"),
}  # fmt: skip
UPSERT = (
    "INSERT INTO app.jobs (id, day) VALUES ($1, now()) ON CONFLICT (id) DO UPDATE SET state = $2"
)


@pytest.fixture
def of_text(db, tmp_path, unlinted):
    def advise(*statements):
        (tmp_path / "q.sql").write_text(";\n".join(statements))
        return leafprobe.advise(db.dsn, file=tmp_path / "q.sql")

    def follow(advice):
        (tmp_path / "leafprobe.toml").write_text(
            advice.config.replace("seal = true", 'seal = true\nseal_after = "0s"')
        )
        leafprobe.index(db.dsn, tmp_path / "leafprobe.toml")
        assert all(done.ok for done in leafprobe.seal(db.dsn, tmp_path / "leafprobe.toml"))

    db(SCHEMA)
    advise.follow = follow
    return advise


def result(db, sql, values):
    with db.connection.transaction(force_rollback=True):
        cursor = db.connection.execute(sql, values or None)
        rows = sorted(cursor.fetchall(), key=repr) if cursor.description else None
        return rows, cursor.rowcount, db("SELECT * FROM app.jobs ORDER BY id")


def visited(db, sql, values):
    with db.connection.transaction(force_rollback=True):
        db(sql, *values)
    with db.connection.transaction(force_rollback=True):
        return len(db.visited_once(sql, *values))


def test_rewritten_statements_agree_and_visit_few_leaves(db, of_text):
    advice = of_text(*STATEMENTS)
    assert [(each.sql, each.notes) for each in advice.statements if each.notes] == []
    of_text.follow(advice)
    for (sql, (values, part)), found in zip(STATEMENTS.items(), advice.statements, strict=True):
        assert part in found.rewritten
        assert result(db, found.rewritten, values) == result(db, sql, values), sql
        assert visited(db, found.rewritten, values) <= 10 < 36 < visited(db, sql, values), sql
    again = of_text(*(each.rewritten for each in advice.statements))
    assert (again.statements, again.left_out) == ((), {"served": len(STATEMENTS)})


def test_placeholders_are_kept(of_text):
    spellings = [
        *("%s", "%(id)s", "?", "?1", ":id", ":'id'", "@id", "@__id_0", "sqlc.arg(id)", "sqlc.narg('id')"),
        *("#{id}", "#{job.id, jdbcType=BIGINT}", "${id}", "$(id)", "$<id>", "$[id]", "$/id/", "$1:value"),
    ]  # fmt: skip
    sql = "DELETE FROM app.jobs j{0} WHERE id={1}::int8 AND batch % 2 = @ batch AND '{{}}'::int[] <@array[1]"
    advice = of_text(*(sql.format(n, each) for n, each in enumerate(spellings)))
    for n, (spelt, found) in enumerate(zip(spellings, advice.statements, strict=True)):
        call = f"::int8 AND app.jobs_match(j{n}, {spelt}::int8) AND"
        assert found.rewritten == sql.format(n, spelt).replace("::int8 AND", call)
        assert bool(found.notes) == (spelt in ("%s", "?"))
    sql = "SELECT batch %% 2, '{}'::jsonb ?? state FROM app.jobs WHERE id = %(id)s AND state LIKE %s ESCAPE %s"
    assert (
        "batch %% 2, '{}'::jsonb ?? state FROM app.jobs_detail("
        in of_text(sql).statements[0].rewritten
    )
    (listed,) = of_text(f"{JOBS} WHERE id IN (:ids)").statements
    assert "_many(ARRAY[:ids]::int8[])" in listed.rewritten


def test_what_is_not_rewritten_says_why(db, of_text):
    db("CREATE VIEW app.v AS TABLE app.jobs")
    cases = {
        "SELECT * FROM app.v WHERE id = $1": "through a view",
        f"{JOBS} WHERE id IN %(ids)s": "spells the list out",
        f"{JOBS} WHERE id = (SELECT max(job) FROM app.links)": "get that first",
        "SELECT ctid FROM app.jobs WHERE id = $1": "would refuse",
        "SELECT state FROM app.jobs WHERE id = $1 GROUP BY id, day": "would refuse",
        "SELECT * FROM app.beats WHERE tenant = 1 AND ref = $1::int8": "would refuse",
        f"DECLARE c CURSOR FOR {JOBS} WHERE id = $1 FOR UPDATE": "inside another",
        NEWEST.format("", "") + " OFFSET 5": "no OFFSET",
        f"DELETE FROM app.jobs WHERE id = $1 AND day < '{day(-1)}'": "a test or a subquery names day",
        f"{JOBS} ORDER BY batch DESC LIMIT 5": "a RANGE key",
        f"{JOBS} ORDER BY day DESC FETCH FIRST 5 ROWS WITH TIES": "no ties",
        UPSERT: '"enforced"',
        "UPDATE app.jobs SET state = 'x' FROM (SELECT i + 1 AS i FROM unnest($1::int8[]) v (i) OFFSET 0) v WHERE id = v.i": "get that first",
        f"({NEWEST.format('', '')}) UNION ALL ({NEWEST.format('', '').replace('DESC', 'ASC')})": "several places",
        "SELECT * FROM app.beats WHERE tenant = 1 AND ref IN ($1::int8, $2::int8)": "would refuse",
    }
    advice = of_text(*cases)
    for (sql, why), found in zip(cases.items(), advice.statements, strict=True):
        said = *found.notes, *found.remedies[0].notes, found.remedies[0].cannot_help
        assert (found.rewritten, why in str(said)) == (None, True), (sql, said)
    assert [entry.id for entry in advice.entries if entry.enforced] == ["id"]


def test_misuses_come_first_and_are_mended(db, of_text):
    of_text.follow(of_text(UPSERT))
    lock, delete = "SELECT j.id FROM app.jobs_detail($1) j", "SELECT * FROM app.jobs_delete($1)"
    # Each with the plain statement that was meant.
    cases = {
        f"{lock} FOR UPDATE": "SELECT id FROM app.jobs WHERE id = $1 FOR UPDATE",
        f"{lock} WHERE (state = 'a' OR state = 'new') FOR SHARE": "SELECT id FROM app.jobs WHERE id = $1",
        f"{delete} WHERE state = 'done'": "DELETE FROM app.jobs WHERE id = $1 AND state = 'done' RETURNING *",
        f"WITH gone AS ({delete}) SELECT 1": "WITH gone AS (DELETE FROM app.jobs WHERE id = $1) SELECT 1",
        f"SELECT * FROM ({lock}) s FOR UPDATE": "SELECT id FROM app.jobs WHERE id = $1",
        f"{lock} WHERE day < now() FOR UPDATE": None,
        "SELECT * FROM app.jobs_update($1, $2) WHERE state = 'new'": None,
    }
    fine = (
        f"{lock} JOIN app.links l ON n = 1 FOR UPDATE OF l",
        f"WITH gone AS ({delete}) TABLE gone",
    )
    *found, last = of_text(f"{JOBS} WHERE id = $1", *fine, *cases).statements
    assert last.remedies[0].misuse is None
    for (sql, meant), each in zip(cases.items(), found, strict=True):
        assert (bool(each.remedies[0].misuse), bool(each.rewritten)) == (True, bool(meant)), sql
        if meant:
            assert result(db, each.rewritten, ONE) == result(db, meant, ONE), each.rewritten
            assert visited(db, each.rewritten, ONE) <= 10


def test_a_key_with_a_further_column_says_that_ids_repeat(db, of_text):
    db("ALTER TABLE app.jobs DROP CONSTRAINT jobs_pkey, ADD UNIQUE (id, day, state)")
    assert "_rows($1)" in of_text(f"{JOBS} WHERE id = $1").statements[0].rewritten
