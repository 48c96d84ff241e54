"""The hand-designed models that searchers are measured against. Each is a space with its architecture fixed.

What is left to tune, the searcher that tunes it and the time for that are then the same as for any other entry.
"""

from dataclasses import replace

from sane.searchers.bayes import Bayes
from sane.searchers.exploration import Exploration
from sane.searchers.records import Trial
from sane.searchers.search import Search
from sane.space.space import Decisions, Domain, Range, Space, name_of, nearest

_AGGREGATORS = {"gcn": "gcn", "sage": "sage_mean", "gat": "gat", "gin": "gin", "geniepath": "geniepath"}
HAND_DESIGNED = {
    name + ending: (aggregator, bool(ending)) for name, aggregator in _AGGREGATORS.items() for ending in ("", "-jk")
}
_UNTYPED = {"heterogeneity": "blind", "propagation": "none"}
TYPED_MODELS = {
    **{name: _UNTYPED | {"heterogeneity": name} for name in ("blind", "rgcn", "han", "hgt", "simple_hgn", "kgat")},
    "sehgnn": _UNTYPED | {"propagation": "sehgnn"},
}


def hand_designed_space(name: str, space: Space) -> Space:
    """With jumping knowledge every layer reaches the layer aggregator; without it, only the last."""
    aggregator, jumping = HAND_DESIGNED[name]
    domains: dict[str, Domain] = {"aggregator": [aggregator], "skip": [jumping]}
    domains |= {key: [value] for key, value in _UNTYPED.items()}
    if not jumping:
        domains["layer_aggregator"] = ["concat"]
    if not isinstance(depths := space.domains["depth"], Range):
        domains["depth"] = sorted({2, *depths})  # what most people would try first
    return _reading_all(space).listing(domains)


def typed_model_space(name: str, space: Space) -> Space:
    """With any options that the space gives the model. It is `fixed`, so no playbook can put another in its place."""
    model: dict[str, Domain] = {
        key: [each for each in space.listed(key) if name_of(each) == value] or [value]
        for key, value in TYPED_MODELS[name].items()
    }
    unread: dict[str, Domain] = {} if name == "blind" else {"aggregator": ["gcn"]}
    return replace(_reading_all(space).listing(model | unread), fixed={**space.fixed, **model})


def _reading_all(space: Space) -> Space:
    """The whole graph, with every relation."""
    return space.listing({"subgraphs": ["none"]} | ({"relations": ["all"]} if "relations" in space.domains else {}))


def _usual(search: Search) -> Decisions:
    """For a typed model, its first standard design, if it has one."""
    playbook, space = search.lab.trainer.playbook, search.space
    if "heterogeneity" not in space.fixed:
        return playbook.plain
    model = {key: name_of(nearest(space.fixed[key], None)) for key in _UNTYPED}
    return next((each for each in playbook.standards() if model.items() <= (_UNTYPED | each).items()), playbook.plain)


def tune_by_hand(search: Search) -> Trial:
    """The usual settings first, and then TPE."""
    tuning = Exploration(search, Bayes(search.seed), "tuning")
    tuning.begin(search.cut_to_fit(_usual(search)), "standard")
    tuning.run()
    return search.winner()
