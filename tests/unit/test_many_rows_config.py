import pytest

from leafprobe import ConfigError, Listing, Live, Table
from leafprobe.codegen import kinds

NEED_A_UNIQUE_ID = {"live": Live("l"), "list": Listing("at"), "lookup": ["a"], "provenance": ["a"]}
READERS = {"lookup", "provenance", "detail", "detail_many"}
WRITERS = {"lock", "update", "delete", "delete_many"}


@pytest.mark.parametrize("key", NEED_A_UNIQUE_ID)
def test_what_needs_a_unique_id_is_refused_with_the_reason(key):
    with pytest.raises(ConfigError, match=rf"{key} cannot go with unique = false, as \w+"):
        Table("t", "id", unique=False, **{key: NEED_A_UNIQUE_ID[key]})


@pytest.mark.parametrize("key", ["unique", "write"])
def test_a_flag_in_quotes_is_refused(key):
    with pytest.raises(ConfigError, match=f"{key} must be true.* false.*, not 'false'"):
        Table("t", "id", **{key: "false"})


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        ({}, READERS),
        ({"write": True}, READERS | WRITERS | {"claim"}),
        ({"unique": False}, {"rows", "rows_many"}),
        ({"unique": False, "write": True}, WRITERS | {"rows", "rows_many"}),
    ],
)
def test_each_new_function_is_opt_in(keys, names):
    assert {kind.name for kind in kinds.wanted(Table("t", "id", **keys))} == names
