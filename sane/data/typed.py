"""Node types and relations, each numbered by itself, into one graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
from scipy import sparse

from sane.data.files import refuse_past
from sane.data.memory import Memory, Need, refuse_past_memory
from sane.data.wording import counted, listed, quoted
from sane.errors import SaneError
from sane.graph.graph import Features, Graph, Level, Pairs, blind_links
from sane.graph.schema import Relation, Schema, edgeless_schema

MAX_TYPES, MAX_RELATIONS, MAX_NODES = 1_000, 20_000, 2**31 - 1
TYPED_EDGE_BYTES = 130  # at the peak of sorting an edge and its reverse
REVERSED = "_reversed"
MAX_LISTED = 12  # types or relations that get a line of the summary each


@dataclass(frozen=True, eq=False)
class NodeSet:
    name: str
    features: Features
    ids: pa.Array


@dataclass(frozen=True, eq=False)
class EdgeSet:
    name: str
    source: str  # node types
    destination: str
    ends: np.ndarray  # [2, edges]: sources, then destinations, each numbered within its type
    weights: np.ndarray | None = None
    undirected: bool = False  # only within one type
    places: np.ndarray | None = None  # of the edges in their file, if that also holds what is predicted

    def take(self, chosen: np.ndarray) -> "EdgeSet":
        weights, places = (None if each is None else each[chosen] for each in (self.weights, self.places))
        return replace(self, ends=self.ends[:, chosen], weights=weights, places=places)


def numbered_ids(count: int) -> pa.Array:
    return pa.array(np.arange(count)).cast(pa.large_string())


def all_ids(nodes: Sequence[NodeSet]) -> pa.Array:
    return pa.concat_arrays([each.ids for each in nodes])


def refuse_too_many(types: int, relations: int) -> None:
    refuse_past(types, MAX_TYPES, "node types", "The graph")
    refuse_past(relations, MAX_RELATIONS, "relations", "The graph")


def typed_graph(nodes: Sequence[NodeSet], edges: Sequence[EdgeSet], level: Level, memory: Memory = None) -> Graph:
    """Types and relations keep their order, and each reverse follows its relation."""
    types, counts = [each.name for each in nodes], [len(each.ids) for each in nodes]
    widths, sizes = [each.features.numbers.shape[1] for each in nodes], [each.ends.shape[1] for each in edges]
    refuse_too_many(len(types), len(edges))
    refuse_past(sum(counts), MAX_NODES, "nodes", "The graph")
    numbers = Need(4 * sum(counts) * sum(widths), f"{sum(widths):,} dense features", "give fewer dense features")
    refuse_past_memory([numbers, Need(TYPED_EDGE_BYTES * sum(sizes), f"{sum(sizes):,} edges")], memory)
    relations, kinds = _relations(edges, types)
    schema = edgeless_schema(types, counts, widths, [not each.features.width for each in nodes], relations)
    if edges:
        sources, destinations = np.hstack([graph_ends(schema, each) for each in edges], dtype=np.int32)
        weights = [np.ones(each.ends.shape[1], np.float32) if each.weights is None else each.weights for each in edges]
        schema = schema.adding(
            np.repeat(np.array(kinds, np.int32), sizes), sources, destinations, np.concatenate(weights)
        )
    weighted = any(each.weights is not None for each in edges)
    return Graph(_block_diagonal(nodes, schema), blind_links(schema), weighted=weighted, schema=schema, level=level)


def with_pairs(graph: Graph, edges: EdgeSet, features: Features) -> Graph:
    """For an edge task, whose rows are those `edges`."""
    assert graph.schema is not None
    if not edges.ends.size:
        raise SaneError(f"The graph has no edge of {quoted(edges.name)} to predict.\nGive at least one.")
    return replace(graph, pairs=Pairs(np.ascontiguousarray(graph_ends(graph.schema, edges).T), features))


def graph_ends(schema: Schema, edges: EdgeSet) -> np.ndarray:
    """The ends in the graph's numbering, as int64."""
    types = [schema.types.index(edges.source), schema.types.index(edges.destination)]
    return edges.ends.astype(np.int64) + schema.starts[types, None]


def _relations(edges: Sequence[EdgeSet], types: list[str]) -> tuple[list[Relation], list[int]]:
    """With their reverses, and where each of `edges` stands among them."""
    relations: list[Relation] = []
    kinds = []
    for each in edges:
        kinds.append(kind := len(relations))
        source, destination = types.index(each.source), types.index(each.destination)
        relations.append(Relation(each.name, source, destination, kind if each.undirected else kind + 1))
        if not each.undirected:
            relations.append(Relation(each.name + REVERSED, destination, source, kind))
    names = sorted(relation.name for relation in relations)
    if twice := [one for one, other in pairwise(names) if one == other]:
        raise SaneError(f"Two relations are called {quoted(twice[0])}.\nRename one: sane adds each one's reverse.")
    return relations, kinds


def _block_diagonal(nodes: Sequence[NodeSet], schema: Schema) -> Features:
    numbers, column = np.zeros((schema.node_count, sum(schema.number_counts)), np.float32), 0
    for each, start, width in zip(nodes, schema.starts, schema.number_counts, strict=False):
        numbers[start : start + len(each.ids), column : column + width] = each.features.numbers
        column += width
    places = np.arange(schema.node_count + 1, dtype=np.int32)
    shape = schema.node_count, len(nodes)
    marks = sparse.csr_array((np.ones(schema.node_count, np.float32), schema.node_types, places), shape)
    own = sparse.block_diag([each.features.indicators for each in nodes], format="csr", dtype=np.float32)
    return Features(numbers, sparse.csr_array(sparse.hstack([own, marks], format="csr")))


def schema_lines(schema: Schema) -> Iterator[str]:
    """For the summary. Reverses are not counted."""
    sizes = np.bincount(schema.kinds, minlength=len(schema.relations)).tolist()
    relations = [
        (relation, sizes[kind] // 2 if relation.reverse == kind else sizes[kind], relation.reverse == kind)
        for kind, relation in enumerate(schema.relations)
        if relation.reverse >= kind
    ]
    isolated = int(np.count_nonzero(np.diff(schema.offsets) == 0))
    yield (
        f"Graph: {counted(schema.node_count, 'node')} of {counted(len(schema.types), 'type')}, "
        f"{counted(len(schema.kinds) // 2, 'edge')} in {counted(len(relations), 'relation')}"
        + (f"; {counted(isolated, 'isolated node')}" if isolated else "")
    )
    for kind, name in enumerate(schema.types[:MAX_LISTED]):
        features = ", no features" if schema.featureless[kind] else ""
        yield f"Type {quoted(name)}: {counted(len(schema.nodes_of(kind)), 'node')}{features}"
    if others := schema.types[MAX_LISTED:]:
        yield f"{counted(len(others), 'more type')}: {listed(others, 4)}"
    shown = len(relations) if len(relations) <= MAX_LISTED else 3
    for relation, size, undirected in relations[:shown]:
        source, destination = (quoted(schema.types[kind]) for kind in relation[1:3])
        way = f"within {source}, undirected" if undirected else f"from {source} to {destination}"
        yield f"Relation {quoted(relation.name)}: {counted(size, 'edge')} {way}"
    if rest := relations[shown:]:
        names, size = [relation.name for relation, _, _ in rest], sum(size for _, size, _ in rest)
        yield f"{counted(len(rest), 'more relation')} ({listed(names, 3)}): {counted(size, 'edge')}"
