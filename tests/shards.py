"""A table whose daily leaves are postgres_fdw tables, on two other servers by turns."""

from contextlib import contextmanager

from leafprobe.demo.server import Server
from tests.support import Client, bounds, day, sole_database

COLUMNS = "(id uuid, at timestamptz, note text)"


@contextmanager
def sharded(days, per_day):
    with Server() as home, Server() as even, Server() as odd, sole_database(home) as db:
        shards = {"even": even, "odd": odd}
        admin = db.client("postgres")
        admin("CREATE EXTENSION postgres_fdw")
        db(f"CREATE TABLE app.t {COLUMNS} PARTITION BY RANGE (at)")
        for turn, (name, shard) in enumerate(shards.items()):
            admin(f"""
                CREATE SERVER {name} FOREIGN DATA WRAPPER postgres_fdw
                    OPTIONS (host '{shard.directory}', port '5432', dbname 'postgres');
                CREATE USER MAPPING FOR owner SERVER {name} OPTIONS (user 'postgres', password_required 'false');
                GRANT USAGE ON FOREIGN SERVER {name} TO owner
            """)
            remote = Client(shard.dsn())
            for n in range(turn, days, 2):
                remote(f"""
                    CREATE TABLE t{n} {COLUMNS}; CREATE INDEX ON t{n} (id); CREATE INDEX ON t{n} (at);
                    INSERT INTO t{n}
                    SELECT (lpad(to_hex(extract(EPOCH FROM at)::bigint * 1000), 12, '0') || '70008000000000000000')::uuid, at, 'x'
                    FROM generate_series(0, {per_day - 1}) i,
                        LATERAL (SELECT '{day(-n)}'::timestamptz + (i + 0.5) * interval '24 hours' / {per_day}) AS t (at);
                    ANALYZE t{n}
                """)
                db(
                    f"CREATE FOREIGN TABLE app.t{n} PARTITION OF app.t {bounds(-n)} SERVER {name} OPTIONS (schema_name 'public')"
                )
            remote.connection.close()
        yield db, shards
