"""What every sampler offers: an epoch's batches, and their cost before any is made."""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from sane.graph.graph import Graph
from sane.graph.meta_paths import RoundTrips
from sane.sampling.batch import Batch, Hop, NodeInputs, stays_sparse

Count = Annotated[int, Field(ge=1, le=10**7)]
LARGE_NODES, LARGE_LINKS = 250_000, 5_000_000


def is_large(graph: Graph) -> bool:
    """Whether a reordered copy of it is too dear to make unasked."""
    return graph.node_count > LARGE_NODES or graph.links.nnz > LARGE_LINKS


class Shape(NamedTuple):
    """The sizes of a batch, or of one extractor's part of it."""

    nodes: float
    targets: float
    hops: list[tuple[float, float]]  # receivers and edges
    entries: float | None  # of the indicators, where they stay sparse
    links_read: float | None = None  # to draw it; None where it is made once
    repeats: float = 1  # in an epoch

    def scaled(self, factor: float) -> "Shape":
        """Of a batch that is drawn around that many times the targets."""
        hops = [(factor * receivers, factor * edges) for receivers, edges in self.hops]
        entries, links = (each and factor * each for each in (self.entries, self.links_read))
        return Shape(factor * self.nodes, factor * self.targets, hops, entries, links, self.repeats)


def hop_sizes(hops: list[Hop]) -> list[tuple[float, float]]:
    return [(hop.incoming.receiver_count, hop.incoming.edge_count) for hop in hops]


class SetUp(NamedTuple):
    """What a sampler needs once, before its first batch."""

    seconds: float = 0.0  # counted, on one core
    memory: float = 0.0  # bytes, at the peak


@dataclass(eq=False)
class Sampler(ABC):
    """Batches whose targets are `rows`. Cheap to build, and safe to use from several threads.

    A subclass's keyword-only fields are its options. A `limit` ends an epoch after about that many targets.
    """

    graph: Graph
    rows: np.ndarray
    device: torch.device
    both_ways: bool = True  # whether the network reads the outgoing links of a directed graph
    typed: bool | RoundTrips = False  # whether it reads the types of nodes and edges, or meta-paths

    def __post_init__(self) -> None:
        self._lock = Lock()

    @abstractmethod
    def batches(
        self, inputs: NodeInputs, depth: int, rng: random.Random | None = None, limit: int | None = None
    ) -> Sequence[Batch]:
        """One epoch, decided by `rng` before this returns. Without `rng` it is the same every time."""

    @abstractmethod
    def step_count(self, limit: int | None = None) -> int:
        """How many batches an epoch has."""

    @abstractmethod
    def shapes(self, depth: int, limit: int | None = None) -> list[Shape]:
        """An estimate of an epoch that is always the same, and that does not wait for the set-up."""

    def set_up_cost(self) -> SetUp:
        return SetUp()

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _entries(self, nodes: float) -> float | None:
        indicators = self.graph.features.indicators
        return nodes * indicators.nnz / self.graph.node_count if stays_sparse(indicators) else None

    def _share(self, limit: int | None) -> float:
        """Of the rows, in an epoch."""
        return 1.0 if limit is None else min(limit / len(self.rows), 1.0)
