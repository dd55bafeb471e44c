from functools import cache

import pytest

from benchmarks.peers.field import LEAVES, Field


@pytest.fixture(scope="session")
def field_of(dataset):
    return cache(lambda leaves: Field(dataset("uuid7", leaves)))


@pytest.fixture(scope="session")
def field(field_of):
    return field_of(LEAVES)
