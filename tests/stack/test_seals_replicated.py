"""Scripts run over every object of a sealed table, with a subscriber and a backup beside them."""

import itertools
from contextlib import closing

import pytest

import leafprobe
from tests.admin_scripts import ACCESS, COSTLY, FREE
from tests.sealed import MISS, OPEN
from tests.server import publisher_and_subscriber
from tests.stack.upgrade.observing import hidden
from tests.support import SEALED, UNKNOWN, Database, day, eventually

# The audit log would be a new table in the publication, and that is no doing of ours.
SCRIPTS = [(FREE[name], "") for name in FREE if name not in ("audit triggers", "row security")] + [
    COSTLY[name] for name in ("setval", "restarted", "relations given away", "rights revoked")
]
ROWS = "SELECT count(*) FROM app.history"


@pytest.mark.parametrize("subscriber_is", ["sealed", "unsealed"])
def test_a_subscriber_and_a_backup_go_on(subscriber_is, unlinted):
    with publisher_and_subscriber() as (source, copy):
        first = source.server
        admins = source.client("postgres"), copy.client("postgres")
        for db, admin in zip((source, copy), admins, strict=True):
            admin("CREATE ROLE reader LOGIN; CREATE ROLE other; CREATE ROLE backup LOGIN")
            db.history()(f"{ACCESS}; GRANT USAGE ON SCHEMA app TO backup")
            db("GRANT SELECT ON ALL TABLES IN SCHEMA app TO backup")
        source.pad()
        copy("TRUNCATE app.history")
        admins[0]("CREATE PUBLICATION p FOR ALL TABLES")
        admins[1](f"CREATE SUBSCRIPTION s CONNECTION '{first.dsn()}' PUBLICATION p")
        eventually(lambda: copy.value(ROWS) == source.value(ROWS), 120)
        published = source("TABLE pg_publication_tables ORDER BY 3")
        sealed = [source, copy] if subscriber_is == "sealed" else [source]
        writer, numbers = source.client("reader"), itertools.count()

        def restore(*options):
            name = f"restored_{next(numbers)}"
            admins[0](f"CREATE DATABASE {name} OWNER owner")
            first.run("pg_dump", "-Fc", "-f", "dump", "--no-publications", first.dsn(user="backup"))
            first.run("pg_restore", "--exit-on-error", *options, "-d", first.dsn(name), "dump")
            with closing(Database(first, name)) as restored:
                admin = restored.client("postgres")
                admin("INSERT INTO app.history VALUES (gen_random_uuid(), 'b', $1)", day(-2))
                assert (hidden(admin), admin.value(ROWS)) == ([], source.value(ROWS) + 1)

        for (do, undo), options in zip(SCRIPTS, itertools.cycle([[], ["--no-acl", "--no-owner"]])):
            for db, admin in zip(sealed, admins, strict=False):
                assert db.seal().ok
                assert db.visited(MISS, UNKNOWN) == OPEN
                admin(do)
            writer("INSERT INTO app.history VALUES (gen_random_uuid(), 'b', $1)", day(-3))
            eventually(lambda: admins[1].value(ROWS) == admins[0].value(ROWS))
            for admin in admins[: len(sealed)]:
                admin(undo or "SELECT")
                assert hidden(admin) == []
            restore(*options)
        assert source("TABLE pg_publication_tables ORDER BY 3") == published
        leafprobe.unseal(source.dsn, SEALED)
        writer("INSERT INTO app.history VALUES (gen_random_uuid(), 'b', $1)", day(-3))
        eventually(lambda: copy.value(ROWS) == source.value(ROWS))
