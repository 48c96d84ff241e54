"""What Cluster-GCN and GraphSAINT share: every layer runs on one induced subgraph."""

from functools import cached_property
from typing import Any

import numpy as np

from sane.sampling.batch import Hop
from sane.sampling.drawing import Draw, DrawingSampler, nested


class InducingSampler(DrawingSampler):
    """The targets are whichever rows the subgraph holds."""

    @cached_property
    def position_of(self) -> np.ndarray:
        """Each node's position among the rows, or -1."""
        positions = np.full(self.graph.node_count, -1, dtype=np.int32)
        positions[self.rows] = np.arange(len(self.rows))
        return positions

    @cached_property
    def _is_linked(self) -> np.ndarray:
        links = self.graph.links
        is_linked = np.diff(links.indptr) > 0
        if self.graph.directed:
            is_linked[links.indices] = True
        return is_linked

    @property
    def usual_size(self) -> int:
        """An eighth of the nodes, within what makes a step worth its overhead and keeps its memory small."""
        count = self.graph.node_count
        return min(max(count // 8, 1_000), 30_000, count)

    def targets_first(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nodes reordered, and the targets' positions.

        Other nodes without a link are left out: held-out ones would reach the targets through a batch norm.
        """
        positions = self.position_of.take(nodes)
        is_target = positions >= 0
        ordered = np.concatenate([nodes.compress(is_target), nodes.compress(~is_target & self._is_linked.take(nodes))])
        return ordered, positions.compress(is_target).astype(np.int64)


def on_subgraph(nodes: np.ndarray, positions: np.ndarray, whole: Hop, depth: int, **extras: Any) -> Draw:
    sizes = [len(positions), *[len(nodes)] * depth]
    return Draw(nodes[: sizes[-1]], positions, nested(whole, sizes), extras)
