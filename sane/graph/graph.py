"""A graph as plain arrays: its nodes' features and its links."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import sparse

from sane.graph.keys import are_among, pair_keys
from sane.graph.schema import Schema

# What is predicted. The rows of a node, edge or graph task are nodes (of a typed graph: those of type 0), `pairs`
# or `parts`. A link task ranks the destinations of relation 0 for its sources, and an alignment type 1 for type 0.
Level = Literal["node", "edge", "graph", "link", "alignment"]
RANKINGS = ("link", "alignment")

_PART = 1 << 16  # edges at a time, so that temporaries stay in the cache


@dataclass(frozen=True, eq=False)
class Features:
    """One float32 row a node, in two blocks. A network sees `numbers ‖ indicators`; either may be empty."""

    numbers: np.ndarray  # dense and finite: measurements, embeddings
    indicators: sparse.csr_array  # mostly zero: words, categories

    @property
    def width(self) -> int:
        return self.numbers.shape[1] + self.indicators.shape[1]

    def take(self, rows: np.ndarray) -> "Features":
        return Features(self.numbers[rows], self.indicators[rows])

    def dense(self) -> np.ndarray:
        return np.hstack([self.numbers, self.indicators.toarray()])


@dataclass(frozen=True, eq=False)
class Pairs:
    """The edges of relation 0 as the user listed them, repeats included."""

    ends: np.ndarray  # int64 [pairs, 2]: the source node and the destination node
    features: Features  # a row a pair
    hidden: np.ndarray | None = None  # those that `Graph.without` has cut


@dataclass(frozen=True, eq=False)
class Graph:
    """With a `schema`, `links` are its edges without their types. Each type then has feature columns of its own,
    which are zero for other nodes, and an indicator that marks it.
    """

    features: Features
    links: sparse.csr_array  # receivers × senders, as `canonical_links` makes them
    directed: bool = False
    weighted: bool = False
    parts: np.ndarray | None = None  # which graph each node is in, where this is a collection of graphs
    schema: Schema | None = None
    level: Level = "node"
    pairs: Pairs | None = None
    edge_features: np.ndarray | None = None  # float32, a row for each entry of `links`

    @property
    def node_count(self) -> int:
        return self.links.shape[0]

    @property
    def row_count(self) -> int:
        """How many things are predicted."""
        if self.pairs is not None:
            return len(self.pairs.ends)
        if self.level == "graph":
            assert self.parts is not None
            return int(self.parts[-1]) + 1  # nodes are numbered graph by graph, and no graph is empty
        return self.node_count if self.schema is None else len(self.schema.nodes_of(0))

    @property
    def ends(self) -> tuple[range, range]:
        """The nodes that a ranking is for, and those that it ranks."""
        assert self.schema is not None
        source, destination = (0, 1) if self.level == "alignment" else self.schema.relations[0][1:3]
        return self.schema.nodes_of(source), self.schema.nodes_of(destination)

    def with_schema(self, schema: Schema) -> "Graph":
        """The same nodes with that schema's edges."""
        return replace(self, schema=schema, links=blind_links(schema))

    @property
    def sizes(self) -> list[int]:
        """The counts of nodes, of numbers and of indicators."""
        return [self.node_count, self.features.numbers.shape[1], self.features.indicators.shape[1]]

    def without(self, hidden: np.ndarray) -> "Graph":
        """The same nodes, with every link of the `hidden` rows cut."""
        if self.level == "graph":
            return self  # no link leads from one graph to another
        if self.pairs is not None:
            return replace(self._without_pairs(self.pairs.ends, hidden), pairs=replace(self.pairs, hidden=hidden))
        visible = np.ones(self.node_count, dtype=np.float32)
        visible[hidden] = 0
        if (schema := self.schema) is not None:
            return self.with_schema(schema.keeping(visible[schema.senders] * visible[schema.receivers] > 0))
        mask = sparse.diags_array(visible)
        links = sparse.csr_array(mask @ self.links @ mask)
        links.eliminate_zeros()
        links.sort_indices()
        return Graph(self.features, links, self.directed, self.weighted, self.parts)

    def _without_pairs(self, ends: np.ndarray, hidden: np.ndarray) -> "Graph":
        """An edge stays if a pair that is not hidden repeats it."""
        schema = self.schema
        assert schema is not None
        sources, destinations = np.delete(ends, hidden, axis=0).T
        edges, reverse = pair_keys(schema.senders, schema.receivers), schema.relations[0].reverse
        kept = (schema.kinds != 0) & (schema.kinds != reverse)
        kept |= (schema.kinds == 0) & are_among(edges, pair_keys(sources, destinations))
        kept |= (schema.kinds == reverse) & are_among(edges, pair_keys(destinations, sources))
        return self.with_schema(schema.keeping(kept))

    def joined_by(self, other: "Graph", rows: np.ndarray) -> "Graph":
        """With `other`'s links and new nodes. `rows[i]` is the row here of its node i, or -1 if that is new."""
        is_new = rows < 0
        rows = np.where(is_new, self.node_count + np.cumsum(is_new) - 1, rows)
        own, added, newcomers = self.links.tocoo(), other.links.tocoo(), other.features.take(np.flatnonzero(is_new))
        features = Features(
            np.vstack([self.features.numbers, newcomers.numbers]),
            sparse.csr_array(sparse.vstack([self.features.indicators, newcomers.indicators])),
        )
        ends = np.r_[own.col, rows[added.col]], np.r_[own.row, rows[added.row]]
        links = canonical_links(*ends, len(features.numbers), np.r_[own.data, added.data], directed=self.directed)
        return Graph(features, links, self.directed, self.weighted)


def canonical_links(
    senders: np.ndarray,
    receivers: np.ndarray,
    node_count: int,
    weights: np.ndarray | None = None,
    *,
    directed: bool = False,
) -> sparse.csr_array:
    """The float32 matrix of an edge list, however that list spells the graph.

    Self-loops and edges of weight zero are dropped, and an edge listed more than once keeps its largest
    weight, so repeating an edge or listing its reverse changes nothing.
    """
    index_type = sparse.get_index_dtype(maxval=max(node_count, 2 * len(senders)))
    pairs = np.empty(len(senders), dtype=np.int64)  # the row in the high half, the column in the low
    for part in _parts(len(pairs)):
        rows, columns = receivers[part].astype(np.int64), senders[part].astype(np.int64)
        if not directed:
            rows, columns = np.minimum(rows, columns), np.maximum(rows, columns)
        kept = rows != columns if weights is None else (rows != columns) & (weights[part] > 0)
        pairs[part] = np.where(kept, rows << 32 | columns, -1)
    pairs, weights = _merged(pairs, weights)
    if not directed:
        half = len(pairs)
        pairs.resize(2 * half, refcheck=False)
        for part in _parts(half):
            pairs[half:][part] = pairs[part] << 32 | pairs[part] >> 32
        pairs, weights = _merged(pairs, None if weights is None else np.tile(weights, 2))
    starts = np.searchsorted(pairs, np.arange(node_count + 1, dtype=np.int64) << 32).astype(index_type)
    indices = _low_halves(pairs) if index_type == np.int32 else np.bitwise_and(pairs, 2**32 - 1, out=pairs)
    values = np.ones(len(indices), dtype=np.float32) if weights is None else weights.astype(np.float32, copy=False)
    return sparse.csr_array((values, indices, starts), shape=(node_count, node_count))


def blind_links(schema: Schema) -> sparse.csr_array:
    """Every relation has its reverse, so these are undirected."""
    return canonical_links(schema.senders, schema.receivers, schema.node_count, schema.weights, directed=True)


def _parts(count: int) -> list[slice]:
    return [slice(start, min(start + _PART, count)) for start in range(0, count, _PART)]


def _low_halves(pairs: np.ndarray) -> np.ndarray:
    """As int32, in the first half of the same memory; the rest is freed."""
    count = len(pairs)
    for part in _parts(count):
        pairs.view(np.int32)[part] = pairs[part].astype(np.int32)
    pairs.resize((count + 1) // 2, refcheck=False)
    return pairs.view(np.int32)[:count]


def _merged(pairs: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Each pair but -1 once, in order, with its largest weight. `pairs` is rewritten and shrunk in place."""
    if weights is not None:
        weights = weights[np.argsort(pairs)]
    pairs.sort()
    count, last, firsts = 0, -1, np.empty(len(pairs), dtype=bool)
    for part in _parts(len(pairs)):
        firsts[part] = np.diff(pairs[part], prepend=last) != 0
        last, new = pairs[part][-1], pairs[part][firsts[part]]
        pairs[count : count + len(new)] = new
        count += len(new)
    pairs.resize(count, refcheck=False)
    return pairs, None if weights is None else np.maximum.reduceat(weights, np.flatnonzero(firsts))


def either_way(links: sparse.csr_array, directed: bool) -> sparse.csr_array:
    """The links with their directions forgotten."""
    return links.maximum(links.T).sorted_indices() if directed else links
