"""A seal's number is stored in users' databases, so the way it is hashed must not drift."""

import pytest

from leafprobe.catalog.seals import number

GROUND = [[16390, 731], [16502, 760], [16507, 760], [16508, 761], [16509, 4294967295]]
ATTACHED = [[16395, 733], [16410, 735]]
# As the first release computes them.
NUMBERS = {
    None: 3724596294754676662,
    ("100", "2.5e+3"): 8191817075430864050,
    (
        "019b76da-0000-0000-0000-000000000000",
        "019b7c02-0000-0000-0000-000000000000",
    ): 6112265492848796199,
    ("o'clock", "é\\"): 248790149214786926,
}


@pytest.mark.parametrize("ends", NUMBERS)
def test_a_seals_number(ends):
    assert number(GROUND, ATTACHED, 770, ends) == NUMBERS[ends]
