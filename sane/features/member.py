"""A trained network with the fitted inputs that it reads: one member of a run's ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from sane.features.pipeline import FittedInputs, is_transductive
from sane.graph.graph import Graph
from sane.nn.network import Network
from sane.sampling.batch import NodeInputs
from sane.sampling.full import FullSampler
from sane.space.architecture import Architecture
from sane.training.loop import infer


@dataclass(frozen=True, eq=False)
class Member:
    architecture: Architecture
    network: Network
    inputs: FittedInputs


def is_portable(architecture: Architecture) -> bool:
    """Whether it can be used on a graph that shares no node with the one it was trained on."""
    return not any(map(is_transductive, architecture.inputs))


def outputs(
    members: Sequence[Member], graph: Graph, known: np.ndarray | None = None, *, embeddings: bool = False
) -> list[Tensor]:
    """Each member's logits or embeddings for every node. The members share one architecture and its inputs.

    `known` is as `FittedInputs.apply` takes it.
    """
    first = members[0]
    sampler = FullSampler(graph, np.arange(graph.node_count), first.network.projection.weight.device)
    batches = sampler.batches(NodeInputs(*first.inputs.apply(graph, known)), first.network.depth)
    return [infer(member.network.embed if embeddings else member.network, batches) for member in members]
