import leafprobe
from tests.support import assert_agree, day, eventually, plain, uuid7


def test_maintenance_and_retention(db):
    admin = db.client("postgres")
    db("CREATE TABLE app.t (id uuid NOT NULL, at timestamptz NOT NULL) PARTITION BY RANGE (at)")
    db("CREATE INDEX ON app.t (id)")
    admin("SET TimeZone = 'UTC'; CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman")
    old = admin.value("SELECT extversion < '5' FROM pg_extension WHERE extname = 'pg_partman'")
    period = "'native', 'daily'" if old else "'1 day'"
    admin(
        f"SELECT partman.create_parent('app.t', 'at', {period}, "
        "p_premake => 2, p_start_partition => $1::text)",
        str(day(-10)),
    )
    ids = {n: uuid7(day(n, 1)) for n in range(-10, 7)}

    def add(days):
        for n in days:
            db("INSERT INTO app.t VALUES ($1, $2)", ids[n], day(n, 1))

    add(range(-10, 1))
    db.publish(plain())
    admin(
        "UPDATE partman.part_config SET premake = 6, retention = '5 days', retention_keep_table = true"
    )
    admin("SELECT partman.run_maintenance()")
    add(range(1, 7))
    assert db("SELECT * FROM app.t_detail($1)", ids[-9]) == []
    assert db.where(ids[5], prefix="app.t").stage == "remainder"
    assert_agree(db, ids.values(), table="app.t")

    with leafprobe.Watcher(db.dsn, plain(), interval=0.05):
        eventually(lambda: db.where(ids[5], prefix="app.t").stage == "likely")
        admin("UPDATE partman.part_config SET retention = '1 day', retention_keep_table = false")
        admin("CALL partman.run_maintenance_proc()")
        eventually(lambda: db.status(plain()).state == "current")
    assert db("SELECT * FROM app.t_detail($1)", ids[-4]) == []
    assert_agree(db, ids.values(), table="app.t")
