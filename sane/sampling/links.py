"""Batches for a ranking: some known pairs, and negatives that they all share."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from torch import Tensor

from sane.graph.adjacency import Adjacency
from sane.graph.graph import Graph
from sane.sampling.batch import Batch, NodeInputs
from sane.sampling.drawing import Batches, TargetSampler, batch_around, distinct_nodes
from sane.sampling.sampler import Sampler, SetUp, Shape

_WHOLE_BATCH, _DRAWN_BATCH = 1 << 16, 1 << 12  # pairs in a step that computes every node, or only those it needs
_FEWEST_STEPS = 4  # in an epoch, since ranking every candidate to validate costs several
_TRIPLES = 2048


class Negatives(NamedTuple):
    size: int
    skew: float  # a candidate is drawn in proportion to (its links + ½) to this power


class Way(NamedTuple):
    """Pairs seen from one end, whose nodes must each prefer their own answers to the negatives."""

    pairs: Adjacency  # the nodes of this end × those of the other
    surprise: Tensor  # [negatives]: −log of each one's chance of being drawn, against a uniform draw's
    excused: tuple[Tensor, Tensor]  # which node already has which negative


class Triples(NamedTuple):
    places: Tensor  # among the targets: the heads, then the tails, then random tails
    relations: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class LinkBatch(Batch):
    """Its groups of nodes are the sources, the destinations, and the negatives of each way."""

    picked: Tensor  # the groups' places among the targets, end to end
    sizes: list[int]
    link_counts: Tensor  # for each picked node, the training links that end at it
    ways: list[Way]  # from the sources and, for an alignment, from the destinations
    triples: Triples | None


def link_counts(graph: Graph) -> np.ndarray:
    """For each node, how many links of the ranked relation end at it."""
    assert graph.schema is not None
    ranked = graph.schema.receivers[graph.schema.kinds == 0] if graph.level == "link" else np.empty(0, np.int64)
    return np.bincount(ranked, minlength=graph.node_count).astype(np.float32)


@dataclass(eq=False, kw_only=True)
class LinkSampler(Sampler):
    """The pairs are `rows` and `destinations`. Without an `rng`, its batches are those of `embedded`."""

    destinations: np.ndarray
    known: Sequence[sparse.csr_array]  # for each way, what it chooses among × those that have it
    nodes: Sampler  # of every node, in order
    embedded: Sampler | None = None  # of the nodes that validation scores
    negatives: Negatives
    batch_size: int | None = None
    with_triples: bool = False

    @property
    def size(self) -> int:
        """Pairs in a step."""
        usual = _DRAWN_BATCH if isinstance(self.nodes, TargetSampler) else _WHOLE_BATCH
        return min(self.batch_size or usual, len(self.rows))

    @property
    def answering(self) -> Sequence[range]:
        """The nodes that each way chooses among."""
        return self.graph.ends[::-1][: 1 + (self.graph.level == "alignment")]

    @cached_property
    def _counts(self) -> np.ndarray:
        return link_counts(self.graph)

    @cached_property
    def _chances(self) -> list[np.ndarray]:
        weights = [
            (self._counts[end.start : end.stop] + np.float64(0.5)) ** self.negatives.skew for end in self.answering
        ]
        return [each / each.sum() for each in weights]

    def step_count(self, limit: int | None = None) -> int:
        return max(math.ceil(self._share(limit) * len(self.rows) / self.size), _FEWEST_STEPS)

    def batches(
        self, inputs: NodeInputs, depth: int, rng: random.Random | None = None, limit: int | None = None
    ) -> Sequence[Batch]:
        if rng is None:
            return (self.embedded or self.nodes).batches(inputs, depth)
        seeds = [rng.getrandbits(62) for _ in range(self.step_count(limit))]
        return Batches(lambda seed: self._batch(inputs, depth, seed), seeds)

    def _batch(self, inputs: NodeInputs, depth: int, seed: int) -> LinkBatch:
        generator = np.random.default_rng(seed)
        chosen = generator.choice(len(self.rows), self.size, replace=False, shuffle=False)
        (sources, rows), (destinations, columns) = (
            distinct_nodes(end[chosen]) for end in (self.rows, self.destinations)
        )
        pairs = sparse.csr_array((np.ones(len(chosen), np.float32), (rows, columns)))
        groups, ways = [sources, destinations], list[Way]()
        for end, chances, known in zip(self.answering, self._chances, self.known, strict=False):
            drawn = generator.choice(len(end), self.negatives.size, p=chances)
            block = Adjacency.from_matrix(pairs.T.tocsr() if ways else pairs, self.device)
            places, owners = known[drawn][:, groups[len(ways)] - self.graph.ends[len(ways)].start].nonzero()
            surprise = self.tensor(-np.log(chances[drawn] * len(end)).astype(np.float32))
            ways.append(Way(block, surprise, (self.tensor(owners), self.tensor(places))))
            groups.append(end.start + drawn)
        picked = np.concatenate(groups)
        ends, relations = self._triples(generator)
        batch, places = batch_around(self.nodes, np.r_[picked, ends], inputs, depth, seed)
        return LinkBatch(
            **{field.name: getattr(batch, field.name) for field in fields(batch)},
            picked=places[: len(picked)],
            sizes=[len(group) for group in groups],
            link_counts=self.tensor(self._counts[picked]),
            ways=ways,
            triples=Triples(places[len(picked) :], relations) if len(relations) else None,
        )

    def _triples(self, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        schema = self.graph.schema
        assert schema is not None
        edges = generator.integers(len(schema.senders), size=min(_TRIPLES, len(schema.senders)) * self.with_triples)
        heads, corrupt = (
            np.searchsorted(schema.offsets, edges, "right") - 1,
            generator.integers(schema.node_count, size=len(edges)),
        )
        return np.r_[heads, schema.senders[edges], corrupt], schema.kinds[edges]

    @property
    def group_sizes(self) -> list[int]:
        """At most."""
        ends = [min(self.size, len(end)) for end in self.graph.ends]
        return ends + [self.negatives.size] * len(self.answering)

    def shapes(self, depth: int, limit: int | None = None) -> list[Shape]:
        if self.embedded is not None:
            return self.embedded.shapes(depth)
        (shape,), targets = self.nodes.shapes(depth), sum(self.group_sizes)
        if isinstance(self.nodes, TargetSampler):
            shape = shape.scaled(min(targets / shape.targets, self.graph.node_count / shape.nodes))
        return [shape._replace(targets=targets, repeats=self.step_count(limit))]

    def set_up_cost(self) -> SetUp:
        return (self.embedded or self.nodes).set_up_cost()
