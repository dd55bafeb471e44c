"""A link to a server that holds each of the client's messages back, as a network would."""

import selectors
import socket
import tempfile
import time
from contextlib import contextmanager
from multiprocessing import get_context

from psycopg.conninfo import conninfo_to_dict, make_conninfo


@contextmanager
def delayed(dsn, seconds):
    """Gives a DSN over which a round trip takes that much longer."""
    given = conninfo_to_dict(dsn)
    name = f".s.PGSQL.{given['port']}"
    with tempfile.TemporaryDirectory() as directory, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{directory}/{name}")
        listener.listen()
        arguments = listener, f"{given['host']}/{name}", seconds
        relay = get_context("fork").Process(target=_relay, args=arguments)
        relay.start()
        try:
            yield make_conninfo(dsn, host=directory)
        finally:
            relay.kill()


def _relay(listener, address, seconds):
    ready = selectors.DefaultSelector()
    ready.register(listener, selectors.EVENT_READ)
    while True:
        for key, _ in ready.select():
            if key.fileobj is listener:
                client, server = listener.accept()[0], socket.socket(socket.AF_UNIX)
                server.connect(address)
                ready.register(client, selectors.EVENT_READ, (server, seconds))
                ready.register(server, selectors.EVENT_READ, (client, 0))
            elif data := key.fileobj.recv(1 << 20):
                other, delay = key.data
                if delay:
                    time.sleep(delay)
                other.sendall(data)
            else:
                ready.unregister(key.fileobj)
