"""A typed graph's edges as the samplers read them: a row for each receiver and relation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse

from sane.graph.adjacency import Adjacency
from sane.graph.graph import Graph
from sane.graph.layout import Layout
from sane.graph.meta_paths import RoundTrips
from sane.graph.schema import Relation, Schema
from sane.graph.typed_block import TypedBlock
from sane.sampling import kernels
from sane.sampling.batch import Hop
from sane.sampling.kernels import Block

UNLIMITED = 2**62  # as a fan-out
_PRODUCT_ENTRIES = 1 << 22  # of a meta-path's product, before it is thinned


class TypedLinks(NamedTuple):
    schema: Schema
    runs: Block  # a row for each entry of `totals`
    totals: sparse.csr_array  # nodes × relations: the weight that each receives

    @classmethod
    def of(cls, schema: Schema) -> "TypedLinks":
        is_first = np.r_[np.diff(schema.kinds, prepend=-1) != 0, True]
        is_first[schema.offsets] = True
        runs = Block(np.flatnonzero(is_first), schema.senders, schema.weights)
        parts = kernels.row_totals(runs), schema.kinds[runs.offsets[:-1]], np.searchsorted(runs.offsets, schema.offsets)
        return cls(schema, runs, sparse.csr_array(parts, shape=(schema.node_count, len(schema.relations))))

    @property
    def links(self) -> sparse.csr_array:
        """Receivers × senders, with an entry for each relation that joins them."""
        schema = self.schema
        return sparse.csr_array((schema.weights, schema.senders, schema.offsets), shape=(schema.node_count,) * 2)

    def neighbours(self, receivers: np.ndarray, fanout: int, seed: int) -> Block:
        """`kernels.neighbours` of each of their runs."""
        starts = self.totals.indptr[receivers]
        counts = self.totals.indptr[receivers + 1] - starts
        runs = np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)
        return kernels.neighbours(self.runs, runs, fanout, seed)

    def hop(self, runs: Block, nodes: np.ndarray, receivers: int, device: torch.device) -> Hop:
        """From the runs of the first `receivers` of `nodes`, whose senders are numbered as `nodes`."""
        totals = self.totals[nodes]
        offsets, degrees = runs.offsets[totals.indptr[: receivers + 1]], totals @ np.ones(totals.shape[1], np.float32)
        tensors = [torch.from_numpy(array).to(device) for array in (offsets, runs.senders, runs.weights, degrees)]
        adjacency = Adjacency(*tensors, weighted=bool((runs.weights != 1).any()))  # type: ignore[misc,arg-type]
        typed = TypedBlock(adjacency, runs.offsets, totals, self.schema.node_types[nodes], len(self.schema.types))
        return Hop(adjacency, adjacency, typed=typed)


def _thinned(matrix: sparse.csr_array, most: int, first_row: int = 0) -> sparse.csr_array:
    """Ones, at no more than `most` random entries of each row."""
    whole = Block(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data)
    kept = kernels.neighbours(whole, np.arange(matrix.shape[0]), most, first_row)
    return sparse.csr_array((np.ones_like(kept.weights), kept.senders, kept.offsets), shape=matrix.shape)


def _joined_by(blocks: Sequence[sparse.csr_array], most: int) -> sparse.csr_array:
    """The product of thinned blocks, thinned after every step, so that no hub can make it dense."""
    parts, rows = [], max(_PRODUCT_ENTRIES // most**2, 1)
    for start in range(0, max(blocks[0].shape[0], 1), rows):
        product = blocks[0][start : start + rows]
        for block in blocks[1:]:
            product = _thinned(product @ block, most, start)
        parts.append(product)
    return sparse.vstack(parts, format="csr")


def meta_path_schema(graph: Graph, trips: RoundTrips) -> Schema:
    """The same nodes, with a relation for each meta-path. On each, a node is also its own neighbour."""
    schema, paths = graph.schema, trips.of(Layout.of(graph))
    assert schema is not None
    blocks = {kind: _thinned(schema.block(kind), trips.neighbours) for kind in set().union(*paths)}
    relations, edges = [], [np.empty((3, 0), np.int32)]
    for kind, path in enumerate(paths):
        node_type = schema.relations[path[0]].destination
        relations.append(Relation(str(path), node_type, node_type, kind))
        nodes = schema.nodes_of(node_type)
        joined = (_joined_by([blocks[step] for step in path], trips.neighbours) + sparse.eye_array(len(nodes))).tocoo()
        ends = joined.row + nodes.start, joined.col + nodes.start
        edges.append(np.array([*ends, np.full(joined.nnz, kind)], dtype=np.int32))
    receivers, senders, kinds = np.hstack(edges)
    order = np.argsort(receivers, kind="stable")
    return replace(
        schema,
        relations=tuple(relations),
        offsets=np.r_[0, np.bincount(receivers, minlength=schema.node_count).cumsum()],
        senders=senders[order],
        kinds=kinds[order],
        weights=np.ones(len(order), np.float32),
    )
