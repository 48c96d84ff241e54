"""Which sampler an architecture is trained and validated with. Importing this registers every built-in one."""

from typing import NamedTuple

import numpy as np
import torch

from sane.graph.graph import Graph
from sane.sampling import cluster, full, layerwise, neighbor, saint, shadow
from sane.sampling.batch import subgraph_head
from sane.sampling.pprgo import PprGoSampler
from sane.sampling.sampler import Sampler
from sane.space.architecture import Architecture
from sane.space.choice import Choice
from sane.space.registry import PROPAGATIONS, SAMPLERS

__all__ = ["Recipe", "cluster", "full", "layerwise", "neighbor", "recipe_of", "saint", "sampler_for", "shadow"]

_PPR_OPTIONS = ("teleport", "top", "tolerance", "walks", "symmetric")


class Recipe(NamedTuple):
    """Equal for architectures that can share a sampler."""

    choice: Choice  # a sampler, or the pprgo propagation
    both_ways: bool = True

    def make(self, graph: Graph, rows: np.ndarray, device: torch.device) -> Sampler:
        if self.choice.name != "pprgo":
            return self.choice.make(SAMPLERS, graph, rows, device, self.both_ways)
        settings = self.choice.make(PROPAGATIONS)
        return PprGoSampler(graph, rows, device, **{option: getattr(settings, option) for option in _PPR_OPTIONS})

    def for_validation(self, *, exact: bool) -> "Recipe":
        """The networks of shaDow and PPRGo are defined on their own batches, and others on whole neighbourhoods."""
        if self.choice.name in ("full", "pprgo") or subgraph_head(self.choice):
            return self
        return FULL if exact else Recipe(Choice(name="neighbor"), self.both_ways)


FULL = Recipe(Choice(name="full"))


def recipe_of(architecture: Architecture) -> Recipe:
    if architecture.propagation.name == "pprgo":
        return Recipe(architecture.propagation, both_ways=False)
    if architecture.sampler.name == "full":
        return FULL
    if architecture.propagation.make(PROPAGATIONS).precomputes and architecture.sampler.name != "neighbor":
        return Recipe(Choice(name="neighbor"), both_ways=False)  # with no hop to sample, it only deals out rows
    return Recipe(architecture.sampler, any(layer["directions"] == "both" for layer in architecture.live_layers()))


def sampler_for(architecture: Architecture, graph: Graph, rows: np.ndarray, device: torch.device) -> Sampler:
    return recipe_of(architecture).make(graph, rows, device)
