"""This needs a server built with ICU, as Debian's is."""

from tests.support import plain


def test_an_id_that_ignores_case(db):
    db("""
        CREATE COLLATION app.blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE TABLE app.t (id text COLLATE app.blind, k int) PARTITION BY LIST (k);
        CREATE TABLE app.t1 PARTITION OF app.t FOR VALUES IN (1);
        CREATE TABLE app.t2 PARTITION OF app.t FOR VALUES IN (2);
        INSERT INTO app.t VALUES ('Abc', 1), ('d', 2);
    """)
    db.publish(plain())
    assert db.column("SELECT id FROM app.t_detail('aBC')") == ["Abc"]
    assert sorted(db.column("SELECT id FROM app.t_detail_many('{aBC,Abc,D,d,e}')")) == ["Abc", "d"]
