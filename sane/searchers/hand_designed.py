"""The hand-designed models that searchers are measured against. Each is a space with its architecture fixed.

What is left to tune, the searcher that tunes it and the time for that are then the same as for any other entry.
"""

from dataclasses import replace

from sane.searchers.bayes import Bayes
from sane.searchers.exploration import Exploration
from sane.searchers.records import Trial
from sane.searchers.search import Search
from sane.space.space import Domain, Range, Space

_AGGREGATORS = {"gcn": "gcn", "sage": "sage_mean", "gat": "gat", "gin": "gin", "geniepath": "geniepath"}
HAND_DESIGNED = {
    name + ending: (aggregator, bool(ending)) for name, aggregator in _AGGREGATORS.items() for ending in ("", "-jk")
}


def hand_designed_space(name: str, space: Space) -> Space:
    """With jumping knowledge every layer reaches the layer aggregator; without it, only the last."""
    aggregator, jumping = HAND_DESIGNED[name]
    domains: dict[str, Domain] = {"aggregator": [aggregator], "skip": [jumping], "propagation": ["none"]}
    domains |= {"heterogeneity": ["blind"], "subgraphs": ["none"]}
    if "relations" in space.domains:
        domains["relations"] = ["all"]
    if not jumping:
        domains["layer_aggregator"] = ["concat"]
    if not isinstance(depths := space.domains["depth"], Range):
        domains["depth"] = sorted({2, *depths})  # what most people would try first
    return replace(space, domains={**space.domains, **domains})


def tune_by_hand(search: Search) -> Trial:
    """The usual settings first, and then TPE."""
    tuning, usual = Exploration(search, Bayes(search.seed), "tuning"), search.lab.trainer.playbook.plain
    tuning.begin(search.cut_to_fit(usual), "standard")
    tuning.run()
    return search.winner()
