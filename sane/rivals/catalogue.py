"""Which baselines suit a problem, and how an allowance of counted seconds is divided among them."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from sane.data.dataset import Problem
from sane.rivals.counting import CommonNeighbours, Popularity
from sane.rivals.ease import Ease
from sane.rivals.embeddings import DeepWalk, Eges, Item2Vec, MetaPath2Vec, Node2Vec
from sane.rivals.factorisation import FactorisationMachine, MatrixFactorisation
from sane.rivals.gcn_align import GcnAlign
from sane.rivals.links import Links
from sane.rivals.tuning import Rival, Settings, Tuned, first_settings, judging_cost, tune
from sane.tasks.held_out import validation_of
from sane.tasks.scorers import Scorer

# With their shares of the allowance. Those that usually score best come first, and get the most.
_LINK_RIVALS = {
    "popularity": (Popularity, 0.1),
    "ease": (Ease, 4.5),
    "common_neighbours": (CommonNeighbours, 0.5),
    "matrix_factorisation": (MatrixFactorisation, 4.5),
    "factorisation_machine": (FactorisationMachine, 3.5),
    "item2vec": (Item2Vec, 2.5),
    "deepwalk": (DeepWalk, 2.5),
    "node2vec": (Node2Vec, 2.5),
    "metapath2vec": (MetaPath2Vec, 2.5),
    "eges": (Eges, 2.5),
}
_ALWAYS = ("popularity", "ease")
_OVERRUN = 2.0  # times its allowance, for one fit with the least effort


class Lineup(NamedTuple):
    allowances: dict[str, float]  # counted seconds, for each baseline that runs
    left_out: dict[str, str]  # with the reason


def lineup(problem: Problem, allowance: float) -> Lineup:
    """Each is admitted in turn, if those before it can still afford their least effort."""
    if problem.graph.level == "alignment":
        return Lineup({"gcn_align": allowance}, {})
    links, judge = Links(problem), validation_of(problem).sampled()
    left_out = _unsuited(links)
    least = dict.fromkeys(_ALWAYS, 0.0)  # what each admitted baseline needs

    def divided(names: Collection[str]) -> dict[str, float]:
        return {
            name: allowance * _LINK_RIVALS[name][1] / sum(_LINK_RIVALS[each][1] for each in names) for name in names
        }

    for name in [name for name in _LINK_RIVALS if name not in least and name not in left_out]:
        rival = _LINK_RIVALS[name][0](links)
        settings = first_settings(rival, 0.0)
        least[name] = rival.fit_cost(settings) + judging_cost(rival, settings, judge)
        if any(least[each] > _OVERRUN * share + 1 for each, share in divided(least).items()):
            left_out[name] = f"its shortest training, about {least.pop(name):.1f} s, needs a larger budget"
    return Lineup(divided(least), left_out)


def _unsuited(links: Links) -> dict[str, str]:
    reasons = {}
    if links.sources != links.candidates:
        reasons["common_neighbours"] = "the links join two types"
    if not links.candidate_values.nnz:
        reasons["eges"] = "the candidates have no side features or relations"
        if not links.source_values.nnz:
            reasons["factorisation_machine"] = "without side features or relations it is matrix factorisation"
    if len(links.schema.types) == 1:
        reasons["metapath2vec"] = "with one type of node it is DeepWalk"
    return reasons


def rival_named(name: str, problem: Problem) -> Rival:
    return GcnAlign(problem) if name == "gcn_align" else _LINK_RIVALS[name][0](Links(problem))


def refitted(name: str, problem: Problem, settings: Settings, seed: int) -> Scorer:
    """With settings that are already tuned, on a problem that may have more training pairs."""
    return rival_named(name, problem).fit(settings, np.random.default_rng(seed))(settings)


def fit_rival(
    name: str, problem: Problem, seed: int, allowance: float, seconds: float = math.inf, memory: float = math.inf
) -> Tuned:
    """The allowance and the bytes of `memory` decide the work, unless that would take more than `seconds`."""
    return tune(rival_named(name, problem), validation_of(problem).sampled(), seed, allowance, seconds, memory)
