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
_OUTLIERS = 16  # the graph with the most nodes and links need not have the largest balls


class BagShape(NamedTuple):
    """The bags of a typical batch, or of one extractor's part of it."""

    copies: float
    links: float
    held: float  # the most that is ever in memory at one time, as a multiple of them
    building: float  # in links read
    is_cut: bool  # whether memory allows less of a bag than was asked for


def _shape(bagging: Bagging, draw: Draw, outliers: Draw | None, training: bool) -> BagShape:
    """The `outliers` are rare, so they count for the memory but not for the time."""
    census, taken = bagging.census(draw.hops[0], draw.extras.get("members"), training)
    copies, links, loads = taken @ census.copies, taken @ census.links, taken * census.loads
    building = _LINKS_READ * (copies + links) + _INVERTED * bagging.inverts * taken @ census.copies**3
    is_cut, largest = (taken < bagging.wanted(census, training)).any(), loads.max()
    if outliers is not None:
        census, taken = bagging.census(outliers.hops[0], outliers.extras["members"], training)
        is_cut |= (taken < bagging.wanted(census, training)).any()
        largest = max(largest, (taken * census.loads).max())
    peak = loads.sum() - loads.max() + largest
    peak = min(peak, bagging.room(training) if training else PIECE + largest)
    return BagShape(copies, links, peak / loads.sum(), building, bool(is_cut))


def _outliers(sampler: CollectionSampler, training: bool) -> Draw:
    """The largest graph that is trained on; for evaluation the largest few of all, as each of them is predicted."""
    graph, starts = sampler.graph, graph_starts(sampler.graph)
    rows = sampler.rows if training else np.arange(graph.row_count)
    sizes = np.diff(starts + graph.links.indptr[starts])[rows]
    rows = rows[sizes.argsort(kind="stable")[-1 if training else -_OUTLIERS :]]
    return CollectionSampler(graph, rows, sampler.device).draw(np.arange(len(rows)), 1, 0)


def bag_shapes(bagging: Bagging, sampler: Sampler, training: bool) -> list[BagShape]:
    """Refuses a graph whose bag is too large even to sample, before any training has begun."""
    if not isinstance(sampler, DrawingSampler):
        raise SaneError("Subgraphs are taken within whole graphs, or within shaDow's.\nUse the sampler shadow_hop.")
    pilot = sampler.pilot(1)
    outliers = _outliers(sampler, training) if isinstance(sampler, CollectionSampler) else None
    return [_shape(bagging, draw, outliers, training) for draw in (pilot, *pilot.others)]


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
