"""The partitioned tables, and a plan's visits: each time that it reads one of them, and how."""

import difflib
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import Relation
from leafprobe.catalog.tree import Range
from leafprobe.database import Session
from leafprobe.explain import conditions
from leafprobe.explain.conditions import OWN, ScanConditions
from leafprobe.explain.plan import PlanNode
from leafprobe.proposal.candidates import IdSearch
from leafprobe.sampling.survey import parent_locks
from leafprobe.sqltext.names import Name

_CLOSE = 0.8  # how alike a name and a slip for it are
# What a statement does with the rows that it finds. To write them is to lock them.
READS, LOCKS, CLAIMS = "read", "lock", "claim"

_OF_SCANS = ("Index Cond", "Recheck Cond", "TID Cond", "Filter")
_OF_JOINS = ("Hash Cond", "Merge Cond", "Join Filter")
_OF_GATES = ("One-Time Filter", "Filter")
_GATHERING = {"Append", "Merge Append", "Result", "Sort", "Incremental Sort"}
# These hand on the rows that they get, so the statement's count of rows is the scan's.
_PASSING = {*_GATHERING, "Limit", "LockRows", "ModifyTable", "Subquery Scan"}
# The side of a join whose unmatched rows are not needed.
_MATCHED_ONLY = {"Left": "Inner", "Anti": "Inner", "Right": "Outer", "Right Anti": "Outer"}
_FEW_ROWS = 1000  # on the other side of a join; for more, reading the table once may well be best
_LATE = r"InitPlan|SubPlan|^ANY \((?!\(*ARRAY\[|')"

_Order = tuple[tuple[str | None, bool], ...]  # columns, and whether they descend


class Partitioned:
    def __init__(self, session: Session, relation: Relation) -> None:
        catalog = Catalog(session)
        self.name, self.root = relation.name, catalog.tree(relation.oid)
        self.keys = self.root.all_keys()
        self.leaves = {leaf.name: leaf for leaf in self.root.leaves()}
        oids = [leaf.oid for leaf in self.leaves.values()]
        self.indexes = {
            index.name: index for own in catalog.indexes(oids).values() for index in own
        }
        self.locks = parent_locks(self.root, len(self.indexes))
        self.search = IdSearch(catalog, relation)
        row = session.row("advise/leaves", relation.oid, oids)
        self.descending = frozenset(row.descending)  # the indexes whose first key is DESC
        # A leaf that this role may read, in the table's own schema
        self.stand_in = Name(self.name.schema, row.stand_in) if row.stand_in else None
        self.least = cache(partial(self.root.reach, frozenset(self.leaves.values())))

    def is_ranged_by(self, column: str) -> bool:
        """Whether some level is partitioned by ranges of that column alone."""
        return any(
            [part.column for part in node.key.parts] == [column]
            and any(isinstance(child.bound, Range) for child in node.children)
            for node in self.root.branches()
        )


class KnownTables:
    def __init__(self, session: Session) -> None:
        rows = session.rows("advise/names")
        self._misspelt = {row.name: False for row in rows}
        self.roots = {r.oid: Relation(r.oid, Name(r.nspname, r.name)) for r in rows if r.is_root}
        self.get = cache(lambda oid: Partitioned(session, self.roots[oid]))
        self._by_name = {root.name.name: oid for oid, root in self.roots.items()}
        self.leads = {row.name for row in rows if row.leads}
        self.indirect = self.leads - self._by_name.keys()  # such as views
        self.functions = {row.name for row in rows if row.is_function}
        schemas = defaultdict(set)
        for row in rows:
            if not row.is_function:
                schemas[row.name].add(row.nspname)
        self._homes = {name: min(found) for name, found in schemas.items() if len(found) == 1}

    def named(self, names: Collection[str | None]) -> list[Partitioned] | None:
        """The tables that these names stand for, if they can stand for nothing else."""
        leading = sorted(self.leads.intersection(names))
        if not all(name in self._by_name and name in self._homes for name in leading):
            return None
        return [self.get(self._by_name[name]) for name in leading]

    def is_misspelt(self, name: str) -> bool:
        """Whether it could be a slip for the name of a partitioned table."""
        if name not in self._misspelt:
            self._misspelt[name] = bool(difflib.get_close_matches(name, self._by_name, 1, _CLOSE))
        return self._misspelt[name]

    def homes(self, names: Collection[str]) -> list[str]:
        """The schemas of those names that only one schema has."""
        return sorted({self._homes[name] for name in names if name in self._homes})


@dataclass(frozen=True)
class Visit:
    table: Partitioned
    conditions: ScanConditions
    action: str
    order: _Order  # under a LIMIT
    counted: bool  # whether the statement's rows are this visit's
    leaves: int  # at the least, once the values are known
    marks: frozenset[int]  # those of the calls of P_match that take its rows


def of_plan(
    plan: PlanNode, tables: Collection[Partitioned], *, pruned: bool = False
) -> list[Visit]:
    """With `pruned`, the server is known to prune this plan as it starts."""
    owners = {leaf: table for table in tables for leaf in table.leaves}
    found = []
    for (table, _, own), scans in _groups(plan, owners).items():
        present = {table.leaves[scan.relation] for scan in scans}
        # A bound that looks good may be of no use, as with a volatile value. The server decides.
        # A constant has pruned what it can. A parameter's value is not known, so it is trusted.
        unknown = _has_a_key_parameter(table, scans[0])
        trusted = pruned or (unknown and len(present) < len(table.leaves))
        keys = own.bounded if trusted else own.bounded_late
        found.append(_visit(plan, table, scans, own, table.root.reach(present, keys)))
    return found


def of_stand_ins(plan: PlanNode, tables: Collection[Partitioned]) -> list[Visit]:
    """The same for a plan in which one leaf stands in for each table, and no pruning shows."""
    owners = {table.stand_in: table for table in tables if table.stand_in}
    return [
        _visit(plan, table, scans, own, table.least(own.bounded))
        for (table, _, own), scans in _groups(plan, owners).items()
    ]


def likeness(plan: PlanNode, tables: Collection[Partitioned]) -> tuple[object, ...]:
    """Equal for those plans on stand-ins whose plans on the tables would be judged alike."""
    in_key = {table.stand_in: table.search.in_key for table in tables}
    found: list[object] = [*of_stand_ins(plan, tables)]
    for node in plan.walk():
        if _reads(node) and node.relation in in_key:
            parts = _parts(node)
            # On the table, a NOT NULL constraint can rule out every leaf.
            telling = [*in_key[node.relation], " IS NULL"]
            texts = [part for part in parts if any(text in part for text in telling)]
        elif _reads(node) or "Join Type" in node.fields:
            texts = [node.fields.get(key, "") for key in ("Join Type", *_OF_SCANS, *_OF_JOINS)]
        else:
            continue
        alike = (re.sub(r"\$\d+(, \$\d+)*", "$", text) for text in texts)
        found.append((node.relation, *sorted(alike)))
    return tuple(found)


def _groups(
    plan: PlanNode, owners: Mapping[Name, Partitioned]
) -> dict[tuple[Partitioned, int, ScanConditions], list[PlanNode]]:
    """UNION ALL puts several visits under one Append, so their conditions tell them apart."""
    nodes = list(plan.walk())
    # Before 17, an InitPlan's result is printed like a parameter.
    names = " ".join(node.fields.get("Subplan Name", "") for node in nodes)
    late = "|".join([_LATE, *(rf"\${number}\b" for number in re.findall(r"\$(\d+)", names))])
    read = cache(lambda table, *given: conditions.of_scan(table.search.columns, table.keys, *given))
    groups, joins = defaultdict(list), dict[tuple[int, str], tuple[str, ...]]()
    for node in nodes:
        if _reads(node) and (table := owners.get(node.relation)):
            top = _top(node)
            place = id(top.fields), _aliases(node)[-1]
            if place not in joins:
                joins[place] = tuple(_joins(top, _aliases(node)))
            groups[table, place[0], read(table, _parts(node), joins[place], late)].append(node)
    return groups


def _reads(node: PlanNode) -> bool:
    return "Relation Name" in node.fields and node.kind.endswith("Scan")


def _parts(scan: PlanNode) -> tuple[str, ...]:
    texts = (scan.fields[key] for key in _OF_SCANS if key in scan.fields)
    owned = (conditions.own(text, [scan.fields["Alias"]]) for text in texts)
    return tuple(part for text in owned for part in conditions.conjuncts(text))


def _has_a_key_parameter(table: Partitioned, scan: PlanNode) -> bool:
    """If so, the NULL that stood for it may have pruned less than a value would, as in COALESCE."""
    texts = (part for part in _parts(scan) if re.search(r"\$\d", part))
    return any(name in table.search.in_key for text in texts for name in conditions.named(text))


def _aliases(scan: PlanNode) -> list[str]:
    """Above an Append, the columns go by the table's alias. A leaf's has a number added."""
    alias = scan.fields["Alias"]
    return [alias] if _top(scan) is scan else [alias, re.sub(r"_\d+$", "", alias)]


def _top(scan: PlanNode) -> PlanNode:
    """The Append that gathers all its sibling leaves, or the scan if there is none."""
    top = scan
    for _, above in scan.ascent_in_query():
        if above.kind not in _GATHERING:
            break
        if "Append" in above.kind:
            top = above
    return top


def _joins(top: PlanNode, aliases: Sequence[str]) -> Iterator[str]:
    """The conditions by which a few rows of something else pick this table's rows."""
    for below, above in top.ascent_in_query():
        if above.kind == "Limit":
            return
        kind = above.fields.get("Join Type")
        if not kind or kind == "Full" or _MATCHED_ONLY.get(kind, below.role) != below.role:
            continue
        others = [c for c in above.children if c.fields is not below.fields and not c.is_subplan]
        if all(other.fields["Plan Rows"] <= _FEW_ROWS for other in others):
            texts = (conditions.own(above.fields.get(key, ""), aliases) for key in _OF_JOINS)
            yield from (p for text in texts for p in conditions.conjuncts(text) if OWN in p)


def _visit(
    plan: PlanNode, table: Partitioned, scans: list[PlanNode], own: ScanConditions, leaves: int
) -> Visit:
    scan = max(scans, key=lambda each: table.leaves[each.relation].counted_pages)
    direct = all(above.kind in _PASSING and not below.is_subplan for below, above in scan.ascent())
    alone = sum(map(_reads, plan.walk())) == len(scans)
    consumers = [above for _, above in scan.ascent_in_query()]
    gated = any(key in node.fields for node in consumers for key in _OF_GATES)
    texts = (n.fields.get(key, "") for n in (scan, *consumers) for key in _OF_SCANS + _OF_JOINS)
    marks = conditions.marks(conditions.own(" ".join(texts), _aliases(scan)))
    counted = direct and alone and not gated
    return Visit(table, own, _action(table, scan), _order(table, scan, own), counted, leaves, marks)


def _action(table: Partitioned, scan: PlanNode) -> str:
    tested = False
    for below, above in scan.ascent():
        if above.kind == "LockRows" and not tested:
            return LOCKS
        tested = tested or below.is_subplan or "Anti" in above.fields.get("Join Type", "")
        if above.kind != "ModifyTable":
            continue
        if above.fields["Operation"] != "Insert":
            targets = [above.fields, *above.fields.get("Target Tables", [])]
            return LOCKS if any(t["Alias"] == scan.fields["Alias"] for t in targets) else READS
        is_own = above.relation == table.name or above.relation in table.leaves
        return CLAIMS if is_own and _absent(scan) else READS
    return READS


def _absent(scan: PlanNode) -> bool:
    """Whether the plan goes on only if the scan finds nothing."""
    for below, above in scan.ascent():
        if below.is_subplan:
            return _is_negated(below)
        kind = above.fields.get("Join Type", "")
        if kind.endswith("Anti") and _MATCHED_ONLY[kind] == below.role:
            return True
    return False


def _is_negated(subplan: PlanNode) -> bool:
    name, _, result = subplan.fields["Subplan Name"].partition(" (returns ")
    # Before 17, an InitPlan's result is printed like a parameter.
    use = re.escape(result) if result else rf".*\b{re.escape(name)}\)"
    # An InitPlan hangs from the top of the plan, and not from the node that tests it.
    *_, top = subplan.ancestors()
    tests = (node.fields.get(key, "") for node in top.walk() for key in _OF_GATES)
    return any(re.match(rf"\(NOT {use}", p) for text in tests for p in conditions.conjuncts(text))


def _order(table: Partitioned, scan: PlanNode, own: ScanConditions) -> _Order:
    keys = None
    for _, above in scan.ascent_in_query():
        if above.kind not in _PASSING:
            break
        keys = above.fields.get("Sort Key", keys)
        # min and max are planned as a LIMIT too, in an InitPlan.
        if above.kind == "Limit" and not above.is_subplan:
            if keys:
                return tuple(_sort_key(table, conditions.own(k, _aliases(scan))) for k in keys)
            return _index_order(table, scan, own)
    return ()


def _sort_key(table: Partitioned, text: str) -> tuple[str | None, bool]:
    plain = text.removesuffix(" NULLS LAST").removesuffix(" DESC")
    if not (column := conditions.column(table.search.columns, plain)):
        return None, False
    endings = (" DESC", " DESC NULLS LAST") if column.not_null else (" DESC",)
    return column.name, text.endswith(endings)


def _index_order(table: Partitioned, scan: PlanNode, own: ScanConditions) -> _Order:
    """Leaves that follow one another in the order are read with no sort, each by an index."""
    index = table.indexes.get(Name(scan.relation.schema, scan.fields.get("Index Name", "")))
    key = index and next((k for k in index.shape.keys if k.column not in dict(own.equal)), None)
    if not (index and key):
        return ()
    backward = scan.fields.get("Scan Direction") == "Backward"
    return ((key.column, bool(key.options & 1) ^ (index.oid in table.descending) ^ backward),)
