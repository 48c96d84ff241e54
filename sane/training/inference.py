"""Exact inference on a graph of any size: one layer at a time, in chunks of receivers.

Only one matrix with a row for every node is in memory at a time, the one that the edges read from. Between
layers the chunks wait on a shelf. A chunk's first tensor is its nodes' state. The others have a row for each
target among those nodes: the skips so far or, where the head is linear in them, the sum that they give.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from sane.graph.adjacency import Adjacency
from sane.graph.graph import Graph
from sane.graph.lanes import LANES
from sane.graph.primitives import linear
from sane.nn.layer import UNKNOWN_EDGE_COST, Layer, Pick
from sane.nn.network import Network, Path
from sane.sampling.batch import Batch, NodeInputs
from sane.training import shelf
from sane.training.senders import Senders, reads_in_place, sent_by
from sane.training.shelf import Chunk, Shelf

CHUNK_FLOATS = 1 << 26  # the working memory of a chunk
# A chunk that reads in place also does a little work for every node, so their number must not grow.
_MOST_CHUNKS_IN_PLACE = 96
_NEARLY_ALL = 0.8  # from this share of the nodes, finding the rest costs more than computing them
# One-core seconds, where the senders' rows are far too many for the cache.
_SECONDS = {"product": 2e-11, "cell": 6e-9, "edge": 3e-8, "edge cell": 1.5e-10, "gathered cell": 6e-10, "filed": 7e-10}


def stream(
    network: Network,
    graph: Graph,
    inputs: NodeInputs,
    rows: np.ndarray | None = None,
    path: Path | None = None,
    *,
    embeddings: bool = False,
) -> Iterator[Chunk]:
    """The logits or embeddings of `rows`, or of every node, as chunks of one tensor in ascending order of node.

    The network must be in evaluation mode. Only the nodes that can influence `rows` are computed.
    """
    wanted = np.full(graph.node_count, rows is None)
    wanted[[] if rows is None else rows] = True
    return _Pass(network, graph, inputs, path or network.only_path, embeddings).outputs(wanted)


def layer_by_layer(
    network: Network, graph: Graph, inputs: NodeInputs, rows: np.ndarray | None = None, path: Path | None = None
) -> Tensor:
    """The logits of `rows` in their order, or of every node."""
    return in_order([chunk.tensors[0] for chunk in stream(network, graph, inputs, rows, path)], rows)


def in_order(pieces: Sequence[Tensor], rows: np.ndarray | None) -> Tensor:
    """The pieces of a stream of `rows` as one matrix, in their order."""
    out = torch.cat(list(pieces))
    return out if rows is None else out[np.unique(rows, return_inverse=True)[1]]


class _Term(NamedTuple):
    """One aggregator in one direction: a layer adds these up."""

    aggregator: nn.Module
    outgoing: bool
    weight: float


def _picked(layer: Layer, pick: Pick) -> list[tuple[nn.Module, float]]:
    return [(layer.slot[pick], 1.0)] if isinstance(pick, int) else list(zip(layer.slot, pick.tolist(), strict=True))


def _terms(layer: Layer, pick: Pick) -> list[_Term]:
    return [
        _Term(aggregator, outgoing, weight)
        for candidate, weight in _picked(layer, pick)
        for outgoing, aggregator in ((False, candidate.incoming), (True, candidate.outgoing))
        if isinstance(aggregator, nn.Module)
    ]


class InferenceCost(NamedTuple):
    seconds: float  # counted, on one core
    memory: float  # bytes, beside the graph, the inputs and the outputs that the caller keeps
    disk: float  # bytes of temporary files


class _Sizes:
    """The floats that a network needs for each node and edge."""

    def __init__(self, network: Network, graph: Graph, path: Path) -> None:
        self.widest = max([len(network.projection.bias), *(layer.width for layer in network.layers)])
        self.table = self.edge = 0
        self.edge_seconds, self.in_place, self.reverses = 0.0, True, False
        for layer, pick in zip(network.layers, path.aggregators, strict=True):
            for term in _terms(layer, pick) if layer.reads_neighbours else ():
                self._add(term, network.projection.weight.new_zeros(1, layer.in_channels), layer.width)
                self.reverses |= term.outgoing and graph.directed
        self.node = graph.features.width + (4 + 2 * len(network.skips)) * self.widest
        self.total = self.node * graph.node_count + self.edge * graph.links.nnz
        self.chunk = max(CHUNK_FLOATS, self.total // _MOST_CHUNKS_IN_PLACE if self.table and self.in_place else 0)

    @torch.no_grad()
    def _add(self, term: _Term, x: Tensor, width: int) -> None:
        sent = sent_by(term.aggregator, x)
        columns, in_place = sum(each.shape[1] for each in sent), reads_in_place(term.aggregator, sent[0])
        self.table, self.in_place = max(self.table, columns), self.in_place and in_place
        self.edge = max(self.edge, 2 * LANES + (0 if in_place else 4 * max(columns, width)))
        # The first pass over an edge waits for memory; further ones find its sender in the cache.
        passes = 1 + getattr(term.aggregator, "edge_cost", UNKNOWN_EDGE_COST) / 4
        per_cell = _SECONDS["edge cell"] * passes + (0 if in_place else _SECONDS["gathered cell"])
        self.edge_seconds += _SECONDS["edge"] * (1 if in_place else 2) + per_cell * columns


def inference_cost(network: Network, graph: Graph) -> InferenceCost:
    """Of `stream` for every node, from counted sizes. The network may be on the meta device."""
    sizes, nodes, edges = _Sizes(network, graph, network.only_path), graph.node_count, graph.links.nnz
    parameters = sum(parameter.numel() for parameter in network.parameters())
    cells = graph.features.numbers.shape[1] + sizes.widest * (1 + len(network.layers))
    seconds = nodes * (_SECONDS["product"] * parameters + _SECONDS["cell"] * cells) + edges * sizes.edge_seconds
    held = nodes * (sizes.table + 8) + 2 * min(sizes.chunk, sizes.total) + sizes.reverses * 2 * edges
    if network.propagation.depth:
        columns = network.out_channels + -network.out_channels % LANES
        seconds += network.propagation.depth * columns * (3 * _SECONDS["edge cell"] * edges + _SECONDS["cell"] * nodes)
        held += nodes * (2 * network.out_channels + 6 * LANES)
    carried = network.out_channels if _head_blocks(network, network.only_path) else len(network.skips) * sizes.widest
    shelved = 4 * nodes * (2 * sizes.widest + carried) * bool(sizes.table)
    resident = min(shelved, shelf.RESIDENT_BYTES)
    seconds += _SECONDS["filed"] * (shelved - resident) * sum(layer.reads_neighbours for layer in network.layers)
    return InferenceCost(seconds, 4 * held + 2 * resident, 2 * (shelved - resident))


def _head_blocks(network: Network, path: Path) -> dict[str, Tensor] | None:
    """Each skip's block of the head, where keeping the sum of their products is both possible and smaller."""
    if not network.layers or path.gates is not None or not isinstance(path.layer_aggregator, int):
        return None
    blocks = network.readout[path.layer_aggregator].head_blocks()
    if blocks is None or network.out_channels > blocks[0].shape[1]:
        return None
    return dict(zip(network.skips, blocks, strict=True))


class _Pass:
    def __init__(self, network: Network, graph: Graph, inputs: NodeInputs, path: Path, embeddings: bool) -> None:
        self.network, self.graph, self.inputs, self.path, self.embeddings = network, graph, inputs, path, embeddings
        self.device, self.sizes = network.projection.weight.device, _Sizes(network, graph, path)
        self.blocks = None if embeddings else _head_blocks(network, path)

    @cached_property
    def _reversed(self) -> sparse.csr_array:
        return self.graph.links.T.tocsr()

    def _links(self, outgoing: bool) -> sparse.csr_array:
        return self._reversed if outgoing and self.graph.directed else self.graph.links

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.network.projection.weight)

    def _pieces(self, chosen: np.ndarray) -> list[np.ndarray]:
        """The chosen nodes, cut so that each piece's work fits a chunk."""
        nodes = np.flatnonzero(chosen)
        degrees = sum(np.diff(self._links(outgoing).indptr)[nodes] for outgoing in {False, self.sizes.reverses})
        floats = np.cumsum(self.sizes.node + self.sizes.edge * np.asarray(degrees, dtype=np.int64))
        return np.split(nodes, np.flatnonzero(np.diff(floats // self.sizes.chunk)) + 1)

    def _with_senders(self, receivers: np.ndarray, terms: list[_Term]) -> np.ndarray:
        if receivers.mean() >= _NEARLY_ALL:
            return np.ones_like(receivers)
        senders = receivers.copy()
        for outgoing in {term.outgoing and self.graph.directed for term in terms}:
            for nodes in self._pieces(receivers):
                senders[self._links(outgoing)[nodes].indices] = True
        return senders

    @torch.no_grad()
    def outputs(self, wanted: np.ndarray) -> Iterator[Chunk]:
        network = self.network
        chunks = self._propagated(wanted) if network.propagation.depth else self._read_out(wanted)
        for nodes, (out,) in chunks:
            if network.late is not None and not self.embeddings:
                out = out + network.late(self._tensor(self.inputs.late[nodes]))
            yield Chunk(nodes, [out])

    def _propagated(self, wanted: np.ndarray) -> Iterator[Chunk]:
        out = torch.cat([chunk.tensors[0] for chunk in self._read_out(np.ones_like(wanted))])
        hops = [Adjacency.from_matrix(self.graph.links, self.device)] * self.network.propagation.depth
        for columns in out.split(LANES, dim=1):
            columns.copy_(self.network.propagation.after(hops, columns))
        for nodes in self._pieces(wanted):
            yield Chunk(nodes, [out[nodes]])

    def _read_out(self, targets: np.ndarray) -> Iterator[Chunk]:
        network, path = self.network, self.path
        steps = list(zip(network.layers, path.aggregators, strict=True))
        needed = [targets]  # the nodes of each layer's input, and of the last one's output
        for layer, pick in reversed(steps):
            needed.insert(
                0, self._with_senders(needed[0], _terms(layer, pick)) if layer.reads_neighbours else needed[0]
            )
        pieces = self._pieces(needed[0])
        chunks: Iterator[Chunk] = map(self._projected, pieces)
        for index, (layer, pick) in enumerate(steps):
            if layer.reads_neighbours:
                chunks = self._aggregated(layer, pick, chunks, needed[index : index + 2], max(map(len, pieces)))
            else:
                chunks = self._transformed(layer, pick, chunks)
            if str(index) in network.skips:
                chunks = self._skipped(str(index), chunks, targets)
        for nodes, (x, *carried) in chunks:
            if not steps:
                yield Chunk(nodes, [x])
            elif self.blocks is not None:
                yield Chunk(nodes, [carried[0] + network.get_parameter(f"readout.{path.layer_aggregator}.head.bias")])
            else:
                yield Chunk(nodes, [network.read_out(path, self.embeddings, carried, len(nodes))])

    def _projected(self, nodes: np.ndarray) -> Chunk:
        features = self.inputs.features.take(nodes)
        indicators = Adjacency.from_matrix(features.indicators, self.device) if features.indicators.shape[1] else None
        return Chunk(nodes, [self.network.projection(Batch(self._tensor(features.numbers), indicators, []), int)])

    def _transformed(self, layer: Layer, pick: Pick, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        for nodes, (x, *carried) in chunks:
            yield Chunk(nodes, [layer(x, None, pick, int), *carried])

    def _skipped(self, name: str, chunks: Iterable[Chunk], targets: np.ndarray) -> Iterator[Chunk]:
        for nodes, (x, *carried) in chunks:
            state = self.network.skips[name](_rows(x, targets[nodes]))
            carried = [*carried, state] if self.blocks is None else [linear(state, self.blocks[name], *carried)]
            yield Chunk(nodes, [x, *carried])

    def _aggregated(
        self, layer: Layer, pick: Pick, chunks: Iterable[Chunk], needed: list[np.ndarray], spare: int
    ) -> Iterator[Chunk]:
        sending, receiving = needed
        # Shelving the input first lets the layer below drop its table before this one makes its own.
        states = Shelf(chunks, self.device)

        def with_term(term: _Term, earlier: Iterable[Chunk] | None) -> Iterator[Chunk]:
            table = Senders(term.aggregator, self._links(term.outgoing), states, int(sending.sum()), spare)
            for nodes, sums in earlier or (Chunk(nodes[receiving[nodes]], []) for nodes in states.nodes):
                if len(nodes):
                    out = table.aggregate(nodes)
                    yield Chunk(nodes, [sum(sums, out if term.weight == 1 else term.weight * out)])

        *others, last = _terms(layer, pick)
        sums = None
        for term in others:
            sums = Shelf(with_term(term, sums), self.device)
        inputs = (chunk for chunk in states if receiving[chunk.nodes].any())
        for (nodes, (out,)), (senders, (x, *carried)) in zip(with_term(last, sums), inputs, strict=True):
            own = _rows(x, receiving[senders])
            for candidate, weight in _picked(layer, pick):
                if isinstance(candidate.own, nn.Linear):
                    out = linear(own, weight * candidate.own.weight, out)
            yield Chunk(nodes, [layer.finish(out, own, int), *carried])


def _rows(x: Tensor, chosen: np.ndarray) -> Tensor:
    return x if chosen.all() else x[np.flatnonzero(chosen)]
