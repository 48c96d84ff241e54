"""A trained network with the fitted inputs that it reads: one member of a run's ensemble."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from sane.features.pipeline import FittedInputs, is_transductive
from sane.graph.graph import Graph
from sane.nn.network import Network
from sane.sampling.batch import NodeInputs
from sane.sampling.sampler import is_large
from sane.sampling.samplers import FULL, recipe_of
from sane.space.architecture import Architecture
from sane.training.inference import in_order, stream
from sane.training.loop import infer
from sane.training.shelf import Shelf

_DRAWN_ROWS = 1 << 14  # targets in a chunk: few enough for the members to share what is drawn for them


@dataclass(frozen=True, eq=False)
class Member:
    architecture: Architecture
    network: Network
    inputs: FittedInputs


def is_portable(architecture: Architecture) -> bool:
    """Whether it can be used on a graph that shares no node with the one it was trained on."""
    return not any(map(is_transductive, architecture.inputs))


def output_chunks(
    members: Sequence[Member],
    graph: Graph,
    known: np.ndarray | None = None,
    *,
    rows: np.ndarray | None = None,
    embeddings: bool = False,
) -> Iterator[list[Tensor]]:
    """Each member's logits or embeddings, for one run of the graph's rows after another, in ascending order.

    The members share one architecture and its inputs. `known` is as `FittedInputs.apply` takes it, and `rows`
    are those wanted, by default all.
    """
    networks, inputs = [member.network for member in members], NodeInputs(*members[0].inputs.apply(graph, known))
    device = networks[0].projection.weight.device
    rows = np.arange(graph.row_count) if rows is None and graph.schema else rows
    if is_large(graph) and networks[0].runs_by_layers:
        *others, last = (stream(network, graph, inputs, rows, embeddings=embeddings) for network in networks)
        # Side by side, every member would hold a layer's states at once.
        for chunks in zip(*[Shelf(each, device) for each in others], last, strict=True):
            yield [chunk.tensors[0] for chunk in chunks]
        return
    wanted = np.arange(graph.row_count) if rows is None else np.unique(rows)
    recipe = recipe_of(members[0].architecture).for_prediction(graph)
    step = len(wanted) if recipe.choice == FULL.choice else _DRAWN_ROWS
    for start in range(0, len(wanted), step):
        batches = recipe.make(graph, wanted[start : start + step], device).batches(inputs, networks[0].depth)
        yield [infer(network.embed if embeddings else network, batches) for network in networks]


def outputs(
    members: Sequence[Member],
    graph: Graph,
    known: np.ndarray | None = None,
    *,
    rows: np.ndarray | None = None,
    embeddings: bool = False,
) -> list[Tensor]:
    """`output_chunks` as a matrix for each member, in the order of `rows`."""
    some = rows if rows is None or len(rows) else np.array([0])  # one row gives an empty result its shape
    chunks = output_chunks(members, graph, known, rows=some, embeddings=embeddings)
    return [in_order(own, rows) for own in zip(*chunks, strict=True)]
