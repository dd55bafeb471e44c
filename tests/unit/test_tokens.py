"""Reading SQL text with PostgreSQL's scanner, a window at a time."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafprobe.sqltext import parser, tokens

PIECES = [
    *("a", "é", '"a;""b"', "'it''s'", "E'\\';'", "$x$ ' $$ $x$", "U&'a'", "'a'\n'b'", "1.5e3", "$12"),
    *("/* a /* ' */ b */", "-- it's\n", "\\echo it's\n", "::", "<=", ";", "(", "1abc", "'" + "x" * 90 + "'"),
]  # fmt: skip


@given(st.lists(st.sampled_from(PIECES), max_size=30), st.integers(4, 40))
def test_the_window_does_not_show(pieces, window):
    text = " ".join(pieces)
    whole = tokens.of(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parser, "_WINDOW", window)
        assert tokens.of(text) == whole
    assert [token.text for token in whole if token.kind in ("string", "quoted", "unclosed")] == [
        piece for piece in pieces if piece[-1] in "'\"$"
    ]


@pytest.mark.parametrize(
    ("text", "verbs"),
    [
        ("BEGIN; SELECT ';'; END", "BEGIN SELECT END"),
        ("CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN a THEN 1 END; END; DROP x", "CREATE DROP"),
        ("CREATE PROCEDURE p() BEGIN ATOMIC END; END", "CREATE END"),
        ("CREATE RULE r AS ON INSERT TO t DO (DELETE FROM a; DELETE FROM b); COMMIT", "CREATE COMMIT"),
        ("SELECT %s; SELECT 'a", "SELECT ?"),
    ],
)  # fmt: skip
def test_where_statements_end(text, verbs):
    assert [words[0] for words in tokens.words(text)] == verbs.split()
    assert "".join(tokens.split(text)) == text
