"""PgBouncer in transaction mode, in front of a test's database."""

import subprocess
from contextlib import contextmanager

import psycopg
from psycopg.conninfo import make_conninfo

from tests.support import Client, eventually


@contextmanager
def pgbouncer(db, port=6432, **options):
    """Yields a DSN that leads through it, once it takes connections."""
    directory = db.server.directory
    settings = directory / "pgbouncer.ini"
    own = "".join(f"{name} = {value}\n" for name, value in options.items())
    settings.write_text(f"""\
[databases]
{db.name} = host={directory} port=5432 user=owner
[pgbouncer]
unix_socket_dir = {directory}
listen_port = {port}
auth_type = any
pool_mode = transaction
{own}""")
    dsn = make_conninfo(db.dsn, port=port)

    def connect():
        try:
            return Client(dsn)
        except psycopg.OperationalError:
            return None

    with subprocess.Popen(["/usr/sbin/pgbouncer", "-q", settings], **db.server.launch()) as process:
        try:
            eventually(connect).connection.close()
            yield dsn
        finally:
            process.terminate()
