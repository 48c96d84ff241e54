"""What bags of subgraphs add to the cost of a batch, from counting them in a typical one."""

from typing import NamedTuple

import numpy as np

from sane.errors import SaneError
from sane.nn.subgraphs import SubgraphModel
from sane.sampling.bagging import PIECE, Bagging
from sane.sampling.collection import CollectionSampler, graph_starts
from sane.sampling.drawing import Draw, DrawingSampler
from sane.sampling.sampler import Sampler

_LINKS_READ = 4  # making a copy or a link, with its transposes, takes as long as a sampler reading this many
_INVERTED = 0.1  # and so does one step of inverting a matrix


class BagShape(NamedTuple):
    """The bags of one batch, or of one extractor's part of it."""

    copies: float
    links: float
    held: float  # the share of them that is in memory at one time
    building: float  # in links read
    is_cut: bool  # whether memory allows less of a bag than was asked for


def _shape(bagging: Bagging, draw: Draw, training: bool) -> BagShape:
    census, taken = bagging.census(draw.hops[0], draw.extras.get("members"), training)
    copies, links, loads = taken @ census.copies, taken @ census.links, taken * census.loads
    held = 1.0 if training else min((PIECE + loads.max()) / loads.sum(), 1.0)
    building = _LINKS_READ * (copies + links) + _INVERTED * bagging.inverts * taken @ census.copies**3
    return BagShape(copies, links, held, building, bool((taken < bagging.wanted(census, training)).any()))


def bag_shapes(bagging: Bagging, sampler: Sampler, training: bool) -> list[BagShape]:
    """Refuses a graph whose bag is too large even to sample, before any training has begun."""
    if not isinstance(sampler, DrawingSampler):
        raise SaneError("Subgraphs are taken within whole graphs, or within shaDow's.\nUse the sampler shadow_hop.")
    pilot = sampler.pilot(1)
    shapes = [_shape(bagging, draw, training) for draw in (pilot, *pilot.others)]
    if isinstance(sampler, CollectionSampler):
        starts = graph_starts(sampler.graph)
        sizes = np.diff(starts + sampler.graph.links.indptr[starts])[sampler.rows]
        if _shape(bagging, sampler.draw(sizes.argmax(keepdims=True), 1, 0), training).is_cut:
            return [shapes[0]._replace(is_cut=True)]
    return shapes


def bag_work(model: SubgraphModel, bag: BagShape, nodes: float) -> dict[str, float]:
    """Beside the layers' own work on the copies, by the kinds of `cost.SECONDS`, and the floats `kept`."""
    widths = model.bagging.widths
    cells = bag.copies * (2 * widths[0] + model.passes * sum(widths)) + 4 * nodes * sum(widths)
    return {
        "products": nodes * sum(parameter.numel() for parameter in model.parameters()),
        "cells": cells,
        "calls": 30 + 4 * model.passes * len(widths),
        "drawn": bag.building,
        "kept": cells + 12 * (bag.copies + bag.links),
    }
