"""Cluster-GCN: batches of the parts of one METIS partition."""

import math
from dataclasses import dataclass

import numpy as np

from sane.sampling.drawing import Draw
from sane.sampling.induced import InducingSampler, on_subgraph
from sane.sampling.sampler import Count, SetUp, Shape
from sane.sampling.topology import rescaled
from sane.space.registry import SAMPLERS

_PART_SIZE, _MOST_PARTS = 128, 2_000
# METIS, for each link and node.
_SECONDS, _BYTES = 3e-6, 120


@SAMPLERS.register("cluster")
@dataclass(eq=False, kw_only=True)
class ClusterSampler(InducingSampler):
    """Each epoch deals the parts anew, and a batch has every link between its parts.

    With `rescale`, a node's links in the batch share its degree in the graph, so a mean is that of the subgraph
    and sums keep the scale that they have in inference. Without, the subgraph is normalised as a graph of its own.
    """

    parts: Count | None = None
    parts_per_batch: Count | None = None
    rescale: bool = True

    @property
    def _part_count(self) -> int:
        nodes = self.graph.node_count
        return min(self.parts or min(math.ceil(nodes / _PART_SIZE), _MOST_PARTS), max(nodes // 2, 1))

    @property
    def _batch_count(self) -> int:
        parts = self._part_count
        return math.ceil(parts / (self.parts_per_batch or math.ceil(parts * self.usual_size / self.graph.node_count)))

    def set_up(self) -> None:
        import pymetis

        # METIS crashes on a link without its reverse, and on ids of another width than its own.
        offsets, senders, _ = self.topology.either_way.links
        adjacency = pymetis.CSRAdjacency(*(each.astype(pymetis.zero_copy_dtype()) for each in (offsets, senders)))
        part_of = np.asarray(pymetis.part_graph(self._part_count, adjacency).vertex_part)
        ends = np.cumsum(np.bincount(part_of, minlength=self._part_count))
        self.members = np.split(np.argsort(part_of, kind="stable").astype(np.int32), ends[:-1])
        self._target_counts = np.bincount(part_of[self.rows], minlength=self._part_count)

    def set_up_cost(self) -> SetUp:
        size = self.graph.links.nnz * (1 + self.graph.directed) + self.graph.node_count
        return SetUp(_SECONDS * size, _BYTES * size)

    def step_count(self, limit: int | None = None) -> int:
        return min(math.ceil(self._batch_count * self._share(limit)), len(self.rows))

    def plan(self, generator: np.random.Generator, limit: int | None) -> list[np.ndarray]:
        groups = np.array_split(generator.permutation(self._part_count), self._batch_count)
        return [parts for parts in groups if self._target_counts[parts].any()][: self.step_count(limit)]

    def draw(self, chosen: np.ndarray, depth: int, seed: int) -> Draw:
        nodes, positions = self.targets_first(np.concatenate([self.members[part] for part in chosen]))
        blocks = [self.topology.induce(links, nodes)[0] for links, _ in self.directions]
        if self.rescale:
            sides = zip(blocks, self.directions, strict=True)
            blocks = [rescaled(block, degrees.take(nodes)) for block, (_, degrees) in sides]
        return on_subgraph(nodes, positions, self.hop(blocks, nodes if self.rescale else None), depth)

    def shapes(self, depth: int, limit: int | None = None) -> list[Shape]:
        """As if the partition cut no link."""
        graph, share = self.graph, 1 / self._batch_count
        nodes, targets, links = (share * count for count in (graph.node_count, len(self.rows), graph.links.nnz))
        hops = [(nodes, links)] * (depth - 1) + [(targets, links * targets / nodes)] if depth else []
        nodes = nodes if depth else targets
        return [Shape(nodes, targets, hops, self._entries(nodes), 2 * links, self.step_count(limit))]
