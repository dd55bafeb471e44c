"""Writers who race for a few ids of an enforced entry, amid new leaves, sealers and kills."""

from psycopg import errors

import leafprobe
from tests.support import bounds, day
from tests.writable import ENFORCED, LEVELS, REPEATS, insert

EVENTS = "looked", "new leaf", "sealed", "vacuumed", "killed"
_KILL = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1"


def write(world, client, rng):
    def id_():
        """The ids in dispute move on slowly, and leave rows behind in leaves that are sealed."""
        return 1000 + world.counts()["writes"] // 20 + rng.choice([*range(6), -rng.randrange(50)])

    def n():
        return rng.choice([0, 0, 1, -rng.randrange(13), 1 + world.counts()["new leaf"]])

    def statement():
        return rng.choice([
            insert(id_(), n()), insert(id_(), n()), insert(id_(), 0, "app.t_0"),
            f"DELETE FROM app.t WHERE id = {id_()}",
            f"UPDATE app.t SET id = {id_()} WHERE id = {id_()}",
            f"UPDATE app.t SET at = '{day(n())}' WHERE id = {id_()}",
        ])  # fmt: skip

    try:
        with client.connection.transaction(force_rollback=rng.random() < 0.1):
            client(f"SET TRANSACTION ISOLATION LEVEL {rng.choice(LEVELS)}; SELECT 1")
            for _ in range(rng.randint(1, 2)):
                world.done.wait(0.003 * rng.random())
                client(statement())
    except errors.UniqueViolation:
        world.count("refused")
    world.count("writes")


def look(world, client, _):
    assert client(REPEATS) == []
    world.count("looked")
    world.done.wait(0.01)


def disturb(world, client, rng):
    n = 2 + world.counts()["new leaf"]
    client(
        f"CREATE TABLE app.t_{n} (LIKE app.t); ALTER TABLE app.t ATTACH PARTITION app.t_{n} {bounds(n)}"
    )
    world.count("new leaf")
    client("VACUUM")
    world.count("vacuumed")
    world.count("killed", len(client(_KILL, f"soak racer {rng.randrange(4)}")))
    leafprobe.seal(world.db.dsn, ENFORCED)
    world.count("sealed")
