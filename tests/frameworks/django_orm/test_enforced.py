"""A model whose id is enforced."""

from dataclasses import replace

import pytest
from django.db import IntegrityError, connection

import leafprobe
from tests.frameworks.django_orm.project import CONFIG, probed
from tests.support import day, in_thread


def test_get_or_create_under_a_race(db):
    def get_or_create():
        try:
            return probed.Event.objects.get_or_create(pk=777, defaults={"at": day(0)})
        finally:
            connection.close()

    db("DELETE FROM events WHERE id IN (71, 73)")
    db.publish(leafprobe.Config([replace(CONFIG.tables[0], unique="enforced")]))
    with pytest.raises(IntegrityError, match=r"Key \(id\)=\(51\) already exists"):
        probed.Event.objects.create(pk=51, at=day(0))
    rival = db.client()
    with rival.connection.transaction():
        rival("INSERT INTO events (id, at, n) VALUES (777, $1, 5)", day(-3))
        waiting = in_thread(get_or_create)
        db.wait_until_blocked()
    event, created = waiting.result(30)
    assert (event.n, created) == (5, False)
