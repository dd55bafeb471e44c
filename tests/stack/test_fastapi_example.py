"""Runs examples/fastapi with the commands of its README."""

import re
import shlex
import subprocess

import httpx

from tests.stack.test_recipes import PATIENCE, ROOT, environment, run
from tests.support import eventually, in_thread

EXAMPLE = ROOT / "examples/fastapi"
LEAVES_LOCKED_BY_WAITER = """
    SELECT count(DISTINCT c.oid) FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
    WHERE c.relispartition AND c.relkind = 'r' AND l.pid IN (SELECT pid FROM pg_locks WHERE NOT granted)
"""


def test_the_example_runs_as_its_readme_says(db):
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (EXAMPLE / "README.md").read_text())
    _, (*setup, serve), requests = ([*map(shlex.split, b.splitlines())] for b in blocks)
    for command in [*setup, ["alembic", "check"]]:
        run(db, *command, cwd=EXAMPLE)

    # A socket of its own, in place of port 8000.
    socket = str(db.server.directory / "example.sock")
    client = httpx.Client(
        transport=httpx.HTTPTransport(uds=socket), base_url="http://localhost", timeout=PATIENCE
    )

    def is_up():
        try:
            return client.get("/openapi.json").is_success
        except httpx.ConnectError:
            return False

    with subprocess.Popen([*serve, "--uds", socket], cwd=EXAMPLE, env=environment(db)) as server:
        try:
            eventually(is_up)
            read, changed = (
                run(db, *curl, "--unix-socket", socket, "--noproxy", "*") for curl in requests
            )
            assert '"id":7' in read
            assert '"note":"changed"' in changed

            # While a change waits for its row, the locks show where it has been.
            holder = db.client()
            with holder.connection.transaction():
                holder("SELECT FROM events WHERE id = 7 FOR UPDATE")
                waiting = in_thread(client.put, "/events/7", json={"note": "again"})
                db.wait_until_blocked()
                assert 1 <= db.value(LEAVES_LOCKED_BY_WAITER) <= 4
            assert waiting.result(PATIENCE).json()["note"] == "again"
            assert db.value("SELECT note FROM events WHERE id = 7") == "again"

            made = client.post("/events", json={"note": "new"}).json()
            path = f"/events/{made['id']}"
            assert client.get(path).json() == made
            assert client.delete(path).status_code == 204
            assert client.get(path).status_code == 404
        finally:
            server.kill()
            client.close()
    run(db, "alembic", "downgrade", "base", cwd=EXAMPLE)
    assert db.value("SELECT to_regclass('events')") is None
