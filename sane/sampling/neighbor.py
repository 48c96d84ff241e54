"""GraphSAGE's node-wise sampling."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from sane.sampling.drawing import Draw, TargetSampler, nested
from sane.sampling.kernels import Block
from sane.sampling.sampler import Count
from sane.sampling.topology import typed_links_of
from sane.space.registry import SAMPLERS

# A target then reaches at most 136 nodes in two hops, and only 240 more with each further hop.
_FANOUTS = (15, 8, 2, 1)


def _stacked(blocks: list[Block]) -> Block:
    starts = np.cumsum([0, *(len(block.senders) for block in blocks)])
    ends = [block.offsets[1:] + start for block, start in zip(blocks, starts, strict=False)]
    _, senders, weights = zip(*blocks, strict=True)
    return Block(np.concatenate([starts[:1], *ends]), np.concatenate(senders), np.concatenate(weights))


@SAMPLERS.register("neighbor")
@dataclass(eq=False, kw_only=True)
class NeighborSampler(TargetSampler):
    """Each node draws k of its d links once, for all layers, and weights them by d/k.

    `fanout` is k: one number, or a list from the targets outwards whose last entry serves all further hops.
    A network that reads types gets k links of each relation.
    """

    fanout: Count | Annotated[list[Count], Field(min_length=1)] | None = None

    def draw(self, chosen: np.ndarray, depth: int, seed: int) -> Draw:
        fanouts = [self.fanout] if isinstance(self.fanout, int) else self.fanout or _FANOUTS
        typed = typed_links_of(self.graph, self.typed) if self.typed else None
        rings: list[list[Block]] = [[] for _ in self.directions]
        sizes = [0, len(chosen)]
        with self.topology.numbering(self.rows[chosen]) as numbering:
            for step in range(depth):
                ring, fanout = numbering.nodes[sizes[-2] :], fanouts[min(step, len(fanouts) - 1)]
                for side, (links, _) in enumerate(self.directions):
                    if typed is None:
                        rings[side].append(numbering.neighbours(links, ring, fanout, seed + side))
                    elif side == 0:
                        rings[side].append(runs := typed.neighbours(ring, fanout, seed))
                        numbering.renumber(runs.senders)
                sizes.append(len(numbering.nodes))
        if not depth:
            return Draw(numbering.nodes, chosen, [])
        if typed is None:
            whole = self.hop([_stacked(blocks) for blocks in rings], numbering.nodes)
        else:
            whole = typed.hop(_stacked(rings[0]), numbering.nodes, sizes[-2], self.device)
        return Draw(numbering.nodes, chosen, nested(whole, sizes[1:]))

    def links_read(self, draw: Draw) -> float:
        edges = max((hop.incoming.edge_count for hop in draw.hops), default=0)
        return 3 * len(self.directions) * edges  # a link read at random costs three scanned ones
