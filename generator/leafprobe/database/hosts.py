"""Remembering which of several hosts answered, so that the next step need not wait for the rest."""

import os
import time
from collections.abc import Mapping
from typing import Any

import psycopg

# The list's own order soon holds again, or a watcher could stay with a standby for good.
_REMEMBERED_SECONDS = 60
# Hosts that refuse at once cost nothing, and keep their place.
_SLOW_SECONDS = 1
_LISTS = ("host", "hostaddr", "port")
_DECIDING = (*_LISTS, "dbname", "user", "target_session_attrs")

_answered: dict[tuple[str, ...], tuple[int, float]] = {}  # a host's place, and until when


def setting(given: Mapping[str, Any], key: str) -> str:
    return str(given.get(key, os.environ.get(f"PG{key.upper()}", "")))


def count(given: Mapping[str, Any]) -> int:
    return 1 + max(setting(given, "host").count(","), setting(given, "hostaddr").count(","))


def reordered(given: Mapping[str, Any]) -> dict[str, str]:
    """The parameters that put the host which answered lately before the others."""
    place, until = _answered.get(_key(given), (0, 0))
    if until <= time.monotonic():
        return {}
    changed = {"load_balance_hosts": "disable"} if "load_balance_hosts" in given else {}
    for key in _LISTS:
        if len(values := setting(given, key).split(",")) > 1:
            changed[key] = ",".join([values.pop(place), *values])
    return changed


def remember(given: Mapping[str, Any], info: psycopg.ConnectionInfo, waited: float) -> None:
    if waited < _SLOW_SECONDS or count(given) == 1:
        return
    reached = {"host": info.host, "hostaddr": info.hostaddr, "port": str(info.port)}
    lists = {key: setting(given, key).split(",") for key in _LISTS}
    for place in range(count(given)):
        if all(own[place] in ("", reached[key]) for key, own in lists.items() if len(own) > 1):
            _answered[_key(given)] = place, time.monotonic() + _REMEMBERED_SECONDS
            return


def _key(given: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(setting(given, key) for key in _DECIDING)
