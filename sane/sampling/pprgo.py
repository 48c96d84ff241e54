"""PPRGo's batches: no links, only the weight of each node's logits in each target's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sane.sampling.batch import Hop
from sane.sampling.drawing import Draw, TargetSampler
from sane.sampling.kernels import Block, scale_rows
from sane.sampling.ppr import PprTable
from sane.sampling.sampler import SetUp


@dataclass(eq=False, kw_only=True)
class PprGoSampler(TargetSampler):
    """Its options are those of the `pprgo` propagation. `symmetric` multiplies Π_su by √(d_s/d_u)."""

    teleport: float
    top: int
    tolerance: float
    walks: int
    symmetric: bool

    @cached_property
    def _table(self) -> PprTable:
        settings = self.teleport, self.top, self.tolerance, self.walks
        return PprTable(self.topology, self.topology.incoming, self.rows, *settings)

    def set_up(self) -> None:
        self._table.set_up()

    def set_up_cost(self) -> SetUp:
        return self._table.set_up_cost()

    def links_read(self, draw: Draw) -> float:
        return self._table.links_read(len(draw.positions))

    def draw(self, chosen: np.ndarray, depth: int, seed: int) -> Draw:
        block = self._table.of(chosen)
        with self.topology.numbering(self.rows[chosen]) as numbering:
            numbering.renumber(block.senders)
        nodes = numbering.nodes
        degrees = self.topology.incoming.degrees.take(nodes)
        if self.symmetric:
            roots = np.sqrt(np.where(degrees > 0, degrees, 1))
            block = block._replace(weights=block.weights / roots[block.senders])
            scale_rows(block, roots)
        nothing = Block(np.zeros(len(nodes) + 1, np.int64), block.senders[:0], block.weights[:0])
        unlinked = self.adjacency(nothing, np.zeros_like(degrees))
        return Draw(nodes, chosen, [Hop(unlinked, unlinked)] * depth, {"ppr": self.adjacency(block, degrees)})
