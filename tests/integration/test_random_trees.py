"""Random trees, rows and DDL, with the readers beside the parent query throughout."""

import contextlib
import itertools
import uuid
from dataclasses import dataclass
from functools import cache

import psycopg
from hypothesis import given, settings
from hypothesis import strategies as st

import leafprobe
from leafprobe import Config, Listing, Table
from leafprobe.probing import cover as grouping
from leafprobe.probing.seals import Closing
from leafprobe.seals import ranges
from leafprobe.sqltext.quoting import identifier, literal
from tests.conditions import SHAPES, UNPRUNED, assert_conditions_agree, shapes
from tests.integration.test_list import assert_pages
from tests.support import assert_agree, assert_pins_hold, day, plain, uuid7
from tests.writable import assert_rows_agree, assert_writes_agree

TIMES = ["-infinity", *(day(n).strftime("%Y-%m-%d") for n in (-9, -2, -1, 0, 1)), "infinity"]
# Each column's values, in its own order.
COLUMNS = {
    "tz": ("timestamptz", TIMES),
    "wall": ("timestamp", TIMES),
    "date": ("date", TIMES),
    "epoch": ("bigint", [-1, 0, *(int(day(n).timestamp()) for n in range(-2, 2))]),
    "n": ("numeric", [-1.5, 0, 2, 10, "NaN"]),
    "word": ("text", ["", "$$", "A'b", "B\\", "a\nb", "b,)", "é"]),
    "mood": ("app.mood", ["sad", "NULL", "glad"]),
    "flag": ("boolean", [False, True]),
}
IDS = {
    "uuid": lambda rng, n: rng.choice(
        [uuid7(day(rng.randint(-10, 2), 1), n), uuid.UUID(int=rng.getrandbits(128))]
    ),
    "bigint": lambda rng, n: rng.choice([n, n, n, -n, 2**63 - 1 - n]),
    "text": lambda rng, n: rng.choice(["", "usr_", "É'\\"]) + f"{n:04}",
}
NAMES = ["t", "Mixed Case", 'q"uote', "$body$", "new\nline", "ünï", "select", "-- x"]

REFUSALS = (
    psycopg.errors.CheckViolation,  # no partition takes the row, or a DEFAULT holds one
    psycopg.errors.InvalidObjectDefinition,  # bounds that overlap, or are empty
)


@dataclass
class Part:
    sql: str
    values: list


PARTS = [
    *(Part(name, values) for name, (_, values) in COLUMNS.items()),
    Part("word text_pattern_ops", COLUMNS["word"][1]),
    Part('word COLLATE "POSIX"', COLUMNS["word"][1]),
    Part("lower(word)", ["", "a", "b", "é"]),
    Part("(n * 2)", [-3, 0, 4, 20]),
    Part("((tz AT TIME ZONE 'UTC')::date)", TIMES),
    Part("(CASE WHEN flag THEN word ELSE E'a\\n, (b' END)", ["", "a", "b"]),
]


class World:
    def __init__(self, db, rng):
        self.db, self.rng = db, rng
        self.serial = itertools.count()
        self.id_type = rng.choice(list(IDS))
        self.ids = []
        # These functions double the time that a tree takes.
        self.writes = rng.random() < 0.3
        self.unique = rng.choice([None, None, True])
        self.parts = [*PARTS, Part("id", sorted(str(self.new_id()) for _ in range(4)))]
        self.branches, self.children = [], []
        columns = ", ".join(f"{name} {type_}" for name, (type_, _) in COLUMNS.items())
        db("DROP SCHEMA IF EXISTS app, attic CASCADE; CREATE SCHEMA app; CREATE SCHEMA attic")
        db("CREATE TYPE app.mood AS ENUM ('sad', 'NULL', 'glad'); SET TimeZone = 'UTC'")
        self.create("app.t", f"CREATE TABLE app.t (id {self.id_type}, {columns})", 0)
        db("CREATE INDEX ON app.t (id)")
        key = self.branches[0][2][0].sql
        self.order = key if key in COLUMNS else rng.choice(list(COLUMNS))

    def attempt(self, sql):
        """A random change may be refused, but only for what it is: any other error is a fault."""
        with contextlib.suppress(*REFUSALS):
            self.db(sql)
            return True
        return False

    def new_id(self):
        self.ids.append(IDS[self.id_type](self.rng, next(self.serial)))
        return self.ids[-1]

    def new_name(self):
        schema = self.rng.choice(["app", "attic"])
        return f"{schema}.{identifier(self.rng.choice(NAMES) + str(next(self.serial)))}"

    def create(self, name, sql, depth):
        rng = self.rng
        if depth and (depth == 3 or rng.random() < 0.65):
            return self.attempt(sql)
        strategy = rng.choice(["RANGE", "RANGE", "RANGE", "LIST", "LIST", "HASH"])
        parts = rng.sample(self.parts, 1 if strategy == "LIST" else rng.choice([1, 1, 2, 3]))
        key = ", ".join(part.sql for part in parts)
        if not self.attempt(f"{sql} PARTITION BY {strategy} ({key})"):
            return False
        branch = (name, strategy, parts, depth)
        self.branches.append(branch)
        for _ in range(rng.randint(0, 7)):
            self.grow(branch)
        return True

    def bound(self, strategy, parts):
        rng = self.rng
        if strategy == "HASH":
            return f"FOR VALUES WITH (MODULUS 2, REMAINDER {rng.randrange(2)})"
        if rng.random() < 0.25:
            return "DEFAULT"
        if strategy == "LIST":
            values = rng.sample(["NULL", *map(literal, parts[0].values)], rng.randint(1, 2))
            return f"FOR VALUES IN ({', '.join(values)})"
        low, high = [], []
        for part in parts:
            ends = ["MINVALUE", *map(literal, part.values), "MAXVALUE"]
            start = rng.randrange(len(ends) - 1)
            stop = min(len(ends) - 1, start + rng.randint(len(parts) == 1, 2))
            for end, value in (low, ends[start]), (high, ends[stop]):
                end.append(end[-1] if end and end[-1].endswith("VALUE") else value)
        return f"FOR VALUES FROM ({', '.join(low)}) TO ({', '.join(high)})"

    def grow(self, branch):
        parent, strategy, parts, depth = branch
        if self.db.value("SELECT to_regclass($1) IS NULL", parent):
            return
        name, bound = self.new_name(), self.bound(strategy, parts)
        if self.create(name, f"CREATE TABLE {name} PARTITION OF {parent} {bound}", depth + 1):
            self.children.append((parent, name, bound))

    def fill(self, repeats=0.3):
        """A first publication may refuse repeats. A page cannot order two rows with one cursor."""
        for _ in range(40):
            id_ = self.rng.choice(self.ids) if self.rng.random() < repeats else self.new_id()
            values = [self.rng.choice([None, *values, *values]) for _, values in COLUMNS.values()]
            row = ["NULL" if v is None else literal(v) for v in (id_, *values)]
            at = row[1 + list(COLUMNS).index(self.order)]
            tied = f"SELECT 1 FROM app.t WHERE id = {row[0]} AND {self.order} IS NOT DISTINCT FROM {at}"
            if not self.db(tied):
                self.attempt(f"INSERT INTO app.t VALUES ({', '.join(row)})")

    def attached(self):
        """The children that no change has detached, dropped or renamed."""
        sql = "SELECT 1 FROM pg_inherits WHERE inhparent = to_regclass($1) AND inhrelid = to_regclass($2)"
        return [child for child in self.children if self.db(sql, *child[:2])]

    def change(self):
        rng = self.rng
        self.grow(rng.choice(self.branches))
        if attached := self.attached():
            parent, name, bound = rng.choice(attached)
            detach = f"ALTER TABLE {parent} DETACH PARTITION {name}"
            changes = [
                detach,
                f"{detach}; ALTER TABLE {parent} ATTACH PARTITION {name} {bound}",
                f"DROP TABLE {name}",
                f"TRUNCATE {name}",
                f"ALTER TABLE {name} RENAME TO renamed_{next(self.serial)}",
                f"ALTER TABLE app.t ADD added_{next(self.serial)} int DEFAULT 1",
            ]
            self.attempt(rng.choice(changes))

    def tamper(self):
        attached = self.attached()
        for _, name, _ in self.rng.sample(attached, min(1, len(attached))):
            self.attempt(f"ALTER TABLE {name} DISABLE TRIGGER USER")
        old, new = map(literal, (self.rng.choice(self.ids[:-1]), self.new_id()))
        self.attempt(f"UPDATE app.t SET id = {new} WHERE id = {old}")

    def check(self):
        assert_agree(self.db, [None, *self.rng.sample(self.ids, 4)], table="app.t")
        assert_pages(self.db, self.order, 7, "app.t")
        self.check_conditions()
        if self.writes:
            self.check_writes()

    def check_conditions(self):
        db, rng = self.db, self.rng
        present = db.column("SELECT id FROM app.t")
        ids = [id_ for id_ in dict.fromkeys(present) if not self.unique or present.count(id_) < 2]
        assert_conditions_agree(db, ids, [SHAPES["select"]], "SELECT 1")
        ids = [*rng.sample(ids, min(len(ids), rng.choice([2, 12]))), self.new_id()]
        column = rng.choice(list(COLUMNS))
        change = f"{column} = {literal(rng.choice(COLUMNS[column][1]))}"
        among = rng.sample(list(shapes(db, SHAPES | UNPRUNED).values()), 2)
        assert_conditions_agree(db, [ids[0], ids], among, change=change)
        if self.repeating and self.writes:
            values = COLUMNS[self.repeating][1]
            entry = {"id": self.repeating, "prefix": "app.many", "change": change}
            assert_conditions_agree(db, [rng.choice(values), values[:2]], among, **entry)

    def check_writes(self):
        db, rng = self.db, self.rng
        present = db.column("SELECT id FROM app.t")
        ids = [*rng.sample(present, min(2, len(present))), rng.choice(self.ids)]
        column = rng.choice(list(COLUMNS))
        changes = {column: rng.choice([None, *COLUMNS[column][1]])}
        if self.unique:
            for id_ in {id_ for id_ in ids if present.count(id_) > 1}:
                # It was vouched for, so any one leaf's rows will do.
                assert set(db.column("SELECT id FROM app.t_lock($1)", str(id_))) == {id_}
            ids = [id_ for id_ in ids if present.count(id_) < 2]
        if ids:
            assert_writes_agree(db, ids, changes)
        if self.repeating:
            values = rng.sample(COLUMNS[self.repeating][1], 2)
            assert_rows_agree(db, values, id=self.repeating, prefix="app.many")
            assert_writes_agree(db, values[:1], changes, id=self.repeating, prefix="app.many")

    def config(self, repeating=None, **options):
        """With `repeating`, that column is a second id."""
        self.repeating = repeating
        tables = [
            Table(
                "app.t",
                "id",
                unique=self.unique,
                list=Listing(self.order),
                write=self.writes,
                **options,
            )
        ]
        if repeating and self.writes:
            tables.append(Table("app.t", repeating, "many", unique=False, write=True, **options))
        return Config(tables)


@given(seed=st.randoms(use_true_random=True))
@settings(max_examples=settings().max_examples // 2)
def test_sealed_readers_agree_with_the_parent(db, monkeypatch, seed):
    monkeypatch.setattr(grouping, "FEW_PROBES", seed.choice([1, 320]))
    monkeypatch.setattr(ranges, "_FEW", seed.choice([4, 32]))
    # A seal has to be sound on any leaf, closed or not.
    share = seed.choice([0.6, 1])
    chosen = cache(lambda oid: seed.random() < share)

    def any_leaves(cover, _):
        return Closing([leaf for leaf in cover.rows if chosen(leaf.oid)], [], {})

    monkeypatch.setattr(Closing, "of", any_leaves)
    world = World(db, seed)
    world.fill(repeats=0)
    repeating = seed.choice(["epoch", "word", "n", "mood"])
    db(f"CREATE INDEX ON app.t ({repeating})")
    assert all(done.ok for done in leafprobe.seal(db.dsn, world.config(repeating, seal=True)))
    world.check()
    world.fill()
    assert all(done.ok for done in leafprobe.seal(db.dsn, world.config(repeating, seal=True)))
    for _ in range(2):
        world.change()
        world.tamper()
        world.fill()
        world.check()


@given(seed=st.randoms(use_true_random=True))
def test_readers_agree_with_the_parent(db, monkeypatch, seed):
    # Small trees have to stand in for large ones, whose probes are merged.
    monkeypatch.setattr(grouping, "FEW_PROBES", seed.choice([2, 320]))
    world = World(db, seed)
    world.fill(repeats=0)
    db.publish(world.config())
    assert_pins_hold(db, plain())
    world.check()
    for _ in range(3):
        world.change()
    world.fill()
    world.check()
