"""Which sampler an architecture is trained and validated with. Importing this registers every built-in one."""

from typing import NamedTuple

import numpy as np
import torch

from sane.graph.graph import Graph
from sane.graph.meta_paths import RoundTrips
from sane.sampling import cluster, full, layerwise, neighbor, saint, shadow
from sane.sampling.batch import subgraph_head
from sane.sampling.collection import CollectionSampler, usual_batch_size
from sane.sampling.pairs import PairSampler
from sane.sampling.pprgo import PprGoSampler
from sane.sampling.sampler import Sampler, is_large
from sane.space.architecture import NONE, Architecture
from sane.space.choice import Choice
from sane.space.registry import PROPAGATIONS, SAMPLERS

__all__ = ["Recipe", "cluster", "full", "layerwise", "neighbor", "recipe_of", "saint", "sampler_for", "shadow"]

_PPR_OPTIONS = ("teleport", "top", "tolerance", "walks", "symmetric")


class Recipe(NamedTuple):
    """Equal for architectures that can share a sampler."""

    choice: Choice  # a sampler, or the pprgo propagation
    both_ways: bool = True
    typed: bool | RoundTrips = False
    bagged: bool = False  # whether the network makes bags of subgraphs from its batches
    batch_size: int | None = None  # of graphs, edges or links

    def make(self, graph: Graph, rows: np.ndarray, device: torch.device) -> Sampler:
        """Batches of the graph's rows, whatever those are."""
        if graph.level == "edge":
            return PairSampler(graph, rows, device, nodes=self.of_nodes, batch_size=self.batch_size)
        if graph.level == "graph":
            return CollectionSampler(graph, rows, device, batch_size=self.batch_size or usual_batch_size(graph))
        return self.of_nodes(graph, rows, device)

    def of_nodes(self, graph: Graph, rows: np.ndarray, device: torch.device) -> Sampler:
        if self.choice.name != "pprgo":
            sampler = self.choice.make(SAMPLERS, graph, rows, device, self.both_ways, self.typed)
            if isinstance(sampler, shadow.ShadowSampler):
                sampler.whole = self.bagged
            return sampler
        settings = self.choice.make(PROPAGATIONS)
        return PprGoSampler(graph, rows, device, **{option: getattr(settings, option) for option in _PPR_OPTIONS})

    def for_validation(self, *, exact: bool) -> "Recipe":
        """The networks of shaDow and PPRGo are defined on their own batches, and others on whole neighbourhoods."""
        if self.choice.name in ("full", "pprgo") or subgraph_head(self.choice):
            return self
        if exact:
            return self._replace(choice=FULL.choice, both_ways=True)
        return self._replace(choice=Choice(name="neighbor"))

    def for_prediction(self, graph: Graph) -> "Recipe":
        """For a network that is not run a layer at a time."""
        recipe = self.for_validation(exact=not is_large(graph))
        return recipe._replace(choice=FULL.choice, both_ways=True) if recipe.choice.name == "pprgo" else recipe


FULL = Recipe(Choice(name="full"))


def recipe_of(architecture: Architecture) -> Recipe:
    rest = architecture.typed_view, architecture.subgraphs != NONE, architecture.training.batch_size
    if architecture.propagation.name == "pprgo":
        return Recipe(architecture.propagation, False, *rest)
    if architecture.sampler.name == "full":
        return Recipe(FULL.choice, True, *rest)
    if architecture.propagation.make(PROPAGATIONS).precomputes and architecture.sampler.name != "neighbor":
        return Recipe(Choice(name="neighbor"), False, *rest)  # with no hop to sample, it only deals out rows
    both_ways = any(layer["directions"] == "both" for layer in architecture.live_layers())
    return Recipe(architecture.sampler, both_ways, *rest)


def sampler_for(architecture: Architecture, graph: Graph, rows: np.ndarray, device: torch.device) -> Sampler:
    return recipe_of(architecture).make(graph, rows, device)
