"""The losses that a ranking can be trained with. Each is softplus(what a pair must beat − the pair's score)."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, TypeVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from sane.graph.adjacency import Adjacency
from sane.graph.primitives import dot_scores, linear
from sane.sampling.links import LinkBatch, Negatives, Way
from sane.space.architecture import Architecture
from sane.space.registry import OBJECTIVES

Count = Annotated[int, Field(ge=1, le=1 << 16)]
Share = Annotated[float, Field(ge=0, le=1)]
_NEVER = -1e4  # a logit; −∞ would give no gradient where a node has every negative
Vectors = TypeVar("Vectors", Tensor, np.ndarray)


@dataclass(frozen=True, kw_only=True)
class Objective(ABC):
    """A pair's score is z_source·z_candidate·(the candidate's links + ½)^popularity.

    Unit vectors cannot also say how popular a candidate is, and a rare one would crowd the lists of everyone who
    resembles its few sources. `triples` weights KGAT's TransR loss on the graph's edges.
    """

    popularity: Share = 0.0
    triples: Annotated[float, Field(ge=0)] = 0.0

    @property
    @abstractmethod
    def drawn(self) -> Negatives: ...

    @abstractmethod
    def leads(self, way: Way, asking: Tensor, answers: Tensor, negatives: Tensor) -> Tensor:
        """[pairs, 1]: by how much each one's score exceeds what it must beat."""

    def lengthened(self, candidates: Vectors, link_counts: Vectors) -> Vectors:
        return candidates * (link_counts[:, None] + 0.5) ** self.popularity if self.popularity else candidates

    def all_leads(self, batch: LinkBatch, groups: Sequence[Tensor]) -> Tensor:
        sources, *others = groups
        destinations, *negatives = map(self.lengthened, others, batch.link_counts.split(batch.sizes)[1:])
        ends = (sources, destinations), (destinations, sources)
        return torch.cat(
            [self.leads(way, *end, own) for way, end, own in zip(batch.ways, ends, negatives, strict=False)]
        )


@OBJECTIVES.register("bpr")
@dataclass(frozen=True, kw_only=True)
class BPR(Objective):
    """Each pair must beat one of a step's `negatives`, which are drawn uniformly."""

    negatives: Count = 8192

    @property
    def drawn(self) -> Negatives:
        return Negatives(self.negatives, 0.0)

    def leads(self, way: Way, asking: Tensor, answers: Tensor, negatives: Tensor) -> Tensor:
        pairs = way.pairs
        in_turn = torch.arange(pairs.edge_count, dtype=torch.int32, device=asking.device) % len(negatives)
        against = Adjacency(pairs.offsets, in_turn, pairs.weights, way.surprise.new_ones(len(negatives)))
        return dot_scores(pairs, asking, answers, 1) - dot_scores(against, asking, negatives, 1)


@OBJECTIVES.register("softmax")
@dataclass(frozen=True, kw_only=True)
class SampledSoftmax(Objective):
    """Each pair, less `margin`, must beat the soft maximum of all a step's `negatives`, at that `temperature`.

    Popular candidates are drawn more often, and count for that much less. Those that a source has do not count.
    """

    temperature: Annotated[float, Field(ge=1e-3, le=100)] = 0.2
    margin: Annotated[float, Field(ge=0, le=100)] = 0.0
    negatives: Count = 1024

    @property
    def drawn(self) -> Negatives:
        return Negatives(self.negatives, 0.5)

    def leads(self, way: Way, asking: Tensor, answers: Tensor, negatives: Tensor) -> Tensor:
        logits = linear(asking, negatives / self.temperature, way.surprise)
        hardest = logits.index_put_(way.excused, logits.new_tensor(_NEVER)).logsumexp(1, keepdim=True)
        own = (dot_scores(way.pairs, asking, answers, 1) - self.margin) / self.temperature
        return own - hardest.index_select(0, way.pairs.receivers)


def objective_of(architecture: Architecture) -> Objective:
    """A space may name none. Unit vectors then get the softmax, as BPR could not pull their scores apart."""
    if (choice := architecture.training.objective) is not None:
        return choice.make(OBJECTIVES)
    return SampledSoftmax() if architecture.normalise_embedding else BPR()
