"""From the tree to a probe for each leaf, and one for each remainder that new leaves may fill."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from leafprobe.catalog.bounds import Default, Limit, Range, Values
from leafprobe.catalog.layout import TableLayout
from leafprobe.catalog.tree import Branch, Key, Leaf
from leafprobe.probing.probes import Others, Pin, Probe
from leafprobe.probing.ranks import sibling_order

# With more scope values than this, the server picks among them and the reader does not.
_MOST_SCOPES = 512

Pins = tuple[Pin, ...]


@dataclass(frozen=True)
class Cover:
    layout: TableLayout
    rows: Mapping[Leaf, float]
    sealed: bool = False  # then a probe is no mere hint, and must take in all of its leaves

    def probes(self) -> list[Probe]:
        """In key order. Leaves that no pin tells apart share a probe."""
        root = self.layout.root
        found: dict[Pins, list[Leaf]] = defaultdict(list)
        for pins, leaf in self._walk(root, ()):
            found[pins] += [leaf] if leaf else []
        probes = [self.probe(pins, leaves) for pins, leaves in found.items() if pins]
        # New leaves turn up along the axis or under the root. The sweep finds any others.
        return [
            probe
            for probe in probes
            if probe.leaves or len(probe.pins) == 1 or probe.axis == probe.pins[-1]
        ]

    def probe(self, pins: Pins, leaves: Iterable[Leaf]) -> Probe:
        leaves = tuple(leaves)
        rows = sum(self.rows[leaf] for leaf in leaves)
        return Probe(pins, leaves, rows, max(reversed(pins), key=self._axis_merit, default=None))

    @property
    def exact(self) -> bool:
        return all(self.pinned(b) and len(b.key.parts) == 1 for b in self.layout.root.branches())

    @property
    def finds_one_leaf(self) -> bool:
        """Whether the server can pick the leaf from a reader's arguments alone."""
        return all(map(self.narrowed, self.layout.root.all_keys()))

    def pinned(self, branch: Branch) -> bool:
        """Whether probes carry this branch's bounds."""
        if branch.key.obstacle:
            return False
        if not self.scoped(branch.key):
            return True
        listed = all(isinstance(child.bound, Values | Default) for child in branch.children)
        plain = branch.key.parts[0].column is not None
        return listed and plain and len(branch.children) <= _MOST_SCOPES

    def scoped(self, key: Key) -> bool:
        scope = {column.name for column in self.layout.scope}
        return all(part.column in scope for part in key.parts)

    def narrowed(self, key: Key) -> bool:
        """Whether the server can pick one partition from a reader's arguments alone."""
        known = {column.name for column in (self.layout.id, *self.layout.scope)}
        return all(part.column in known for part in key.parts)

    def reach(self, node: Branch | Leaf, among: frozenset[Leaf]) -> int:
        """How many of these leaves a query on the id and the scope has to visit, at most."""
        if isinstance(node, Leaf):
            return int(node in among)
        counts = [self.reach(child, among) for child in node.children]
        return max(counts, default=0) if self.narrowed(node.key) else sum(counts)

    def _axis_merit(self, pin: Pin) -> tuple[bool, ...]:
        ranged = isinstance(pin.listed[0], Range)
        by_id = ranged and pin.part.column == self.layout.id.name
        return not self.scoped(pin.key), by_id, pin.timed, ranged

    def _walk(self, branch: Branch, above: Pins) -> Iterator[tuple[Pins, Leaf | None]]:
        key = branch.key
        children = sorted(branch.children, key=lambda child: sibling_order(key.parts, child.bound))
        listed = [child.bound for child in children if isinstance(child.bound, Range | Values)]
        pinned = bool(listed) and self.pinned(branch)
        others = (*above, Pin(key, Others(joined(listed)))) if pinned else above
        for child in children:
            pins = others
            if pinned and isinstance(child.bound, Range | Values):
                pins = _deeper(above, Pin(key, child.bound))
            if isinstance(child, Branch):
                yield from self._walk(child, pins)
            else:
                yield pins, child
        if not children or (pinned and len(listed) == len(children)):
            yield others, None


def _deeper(above: Pins, pin: Pin) -> Pins:
    """Months under years need no pin for the year."""
    bound = pin.bound
    closed = isinstance(bound, Range) and not {Limit.MIN, Limit.MAX} & {*bound.low, *bound.high}
    return (*(outer for outer in above if not (closed and outer.key == pin.key)), pin)


def joined(bounds: Iterable[Range | Values]) -> tuple[Range | Values, ...]:
    """The same key values in fewer bounds: neighbouring ranges and all lists become one."""
    runs: list[Range | Values] = []
    for bound in bounds:
        last = runs[-1] if runs else None
        if isinstance(last, Values) and isinstance(bound, Values):
            runs[-1] = Values(last.values + bound.values, last.null or bound.null)
        elif isinstance(last, Range) and isinstance(bound, Range) and last.high == bound.low:
            runs[-1] = Range(last.low, bound.high)
        else:
            runs.append(bound)
    return tuple(runs)
