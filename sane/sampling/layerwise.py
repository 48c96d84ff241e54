"""FastGCN and LADIES: each layer draws a fixed number of nodes, which all its receivers share."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import ndarray as Array

from sane.graph.compiling import compiled
from sane.sampling.batch import Hop
from sane.sampling.drawing import Draw, TargetSampler
from sane.sampling.kernels import Block, weight_of
from sane.sampling.sampler import Count
from sane.sampling.topology import link_counts, rescaled
from sane.space.registry import SAMPLERS


@compiled
def _squared_columns(block: Block, row_scales: Array, columns: int) -> Array:
    """Σ_v row_scales_v·weight_vu², for each u."""
    totals = np.zeros(columns)
    for row in range(len(block.offsets) - 1):
        for edge in range(block.offsets[row], block.offsets[row + 1]):
            totals[block.senders[edge]] += row_scales[row] * np.float64(weight_of(block, edge)) ** 2
    return totals


@compiled
def _thinned(block: Block, factors: Array, numbers: Array) -> Block:
    """Each column times its factor and under its new number; those with a factor of 0 are dropped."""
    kept = Block(np.zeros_like(block.offsets), np.empty_like(block.senders), np.empty_like(block.weights))
    count = 0
    for row in range(len(block.offsets) - 1):
        for edge in range(block.offsets[row], block.offsets[row + 1]):
            sender = block.senders[edge]
            kept.senders[count], kept.weights[count] = numbers[sender], block.weights[edge] * factors[sender]
            count += factors[sender] > 0
        kept.offsets[row + 1] = count
    return Block(kept.offsets, kept.senders[:count], kept.weights[:count])


@dataclass(eq=False, kw_only=True)
class _LayerSampler(TargetSampler):
    """A layer's receivers are among its senders anyway, so the links between them and their loops are exact.

    The `nodes` draws go to the receivers' other neighbours: drawn from the whole of a large graph, none would hit.
    """

    nodes: Count | None = None

    @abstractmethod
    def _factors(self, blocks: list[Block], met: Array, known: int, generator: np.random.Generator) -> Array:
        """For each of met[known:], what its links are multiplied by: 0 unless it is drawn."""

    @property
    def _budget(self) -> int:
        """By default enough for most of the targets' neighbours, but no more than a quarter of the graph."""
        count = self.graph.node_count
        each = min(max(0.75 * self.graph.links.nnz / count, 4), 16)
        return self.nodes or max(min(round(each * self.batch_size), count // 4), self.batch_size)

    def _hop(self, blocks: list[Block], nodes: Array) -> Hop:
        return self.hop(blocks, nodes)

    def draw(self, chosen: Array, depth: int, seed: int) -> Draw:
        nodes, generator = self.rows[chosen].astype(np.int32), np.random.default_rng(seed)
        hops = []
        for _ in range(depth):
            with self.topology.numbering(nodes) as numbering:
                blocks = [numbering.neighbours(links, nodes, self.graph.node_count, 0) for links, _ in self.directions]
            met, known = numbering.nodes, len(nodes)
            factors = np.ones(len(met), np.float32)
            if len(met) - known > self._budget:
                factors[known:] = self._factors(blocks, met, known, generator)
            nodes, numbers = met[factors > 0], np.cumsum(factors > 0) - 1
            hops.append(self._hop([_thinned(block, factors, numbers) for block in blocks], nodes))
        return Draw(nodes, chosen, hops[::-1])

    def links_read(self, draw: Draw) -> float:
        layers = [draw.nodes[: hop.incoming.receiver_count] for hop in draw.hops]
        return 5 * sum(int(link_counts(links, nodes).sum()) for links, _ in self.directions for nodes in layers)


@SAMPLERS.register("fastgcn")
class FastGCNSampler(_LayerSampler):
    """t draws with replacement from q(u) ∝ Σ_v Â_vu², each weighted by 1/(t·q(u)), so sums are unbiased."""

    @cached_property
    def _importance(self) -> Array:
        total = np.zeros(self.graph.node_count)
        for links, degrees in self.directions:
            scales = 1 / (degrees + 1.0)
            total += (_squared_columns(links, scales, len(scales)) + scales) * scales
        return total

    def _factors(self, blocks: list[Block], met: Array, known: int, generator: np.random.Generator) -> Array:
        chances = self._importance[met[known:]]
        chances /= chances.sum()
        return generator.multinomial(self._budget, chances) / (self._budget * chances)


@SAMPLERS.register("ladies")
class LadiesSampler(_LayerSampler):
    """t draws without replacement, by q(u) ∝ Σ R_vu² over this layer's receivers, with R = (D + I)⁻¹·(A + I).

    A drawn node is weighted by the inverse of its chance, and each row is then rescaled to its degree.
    """

    def _factors(self, blocks: list[Block], met: Array, known: int, generator: np.random.Generator) -> Array:
        importance = np.zeros(len(met) - known)
        for block, (_, degrees) in zip(blocks, self.directions, strict=True):
            importance += _squared_columns(block, (degrees[met[:known]].astype(float) + 1) ** -2, len(met))[known:]
        # Priority sampling: given the best priority that misses, a node's chance is min(1, importance / that).
        priorities = importance / (1 - generator.random(len(importance)))
        missed = np.partition(priorities, -self._budget - 1)[-self._budget - 1]
        return np.where(priorities > missed, np.maximum(missed / importance, 1), 0)

    def _hop(self, blocks: list[Block], nodes: Array) -> Hop:
        sides = zip(blocks, self.directions, strict=True)
        return self.hop([rescaled(block, degrees[nodes]) for block, (_, degrees) in sides], nodes)
