"""Small changes to a good candidate's decisions."""

import math
import random
from typing import Any

from sane.space.space import Decisions, Domain, Range, Space, draw

# How often each kind of decision is changed, against 1 for the rest.
_EMPHASIS = {
    "dropout": 2,
    "input_dropout": 2,
    "depth": 2,
    "width": 2,
    "training.weight_decay": 2,
    "heads": 0.3,
}


def _nearby(domain: Domain, value: Any, rng: random.Random) -> Any:
    """Another value, close to this one where the values have an order."""
    sign = rng.choice((-1, 1))
    if isinstance(domain, Range):
        if not domain.log:
            step = rng.uniform(0.1, 0.3) * (domain.high - domain.low)
            return domain.nearest(value + sign * (max(step, 1) if domain.whole else step))
        moved = value * math.exp(sign * rng.uniform(0.07, 0.22) * math.log(domain.high / domain.low))
        return domain.nearest((math.ceil if sign > 0 else math.floor)(moved) if domain.whole else moved)
    if all(type(option) in (int, float) for option in domain):
        return rng.choice(sorted(set(domain) - {value}, key=lambda option: abs(option - value))[:3] or domain)
    return draw([option for option in domain if option != value] or domain, rng)


def mutated(space: Space, parent: Decisions, rng: random.Random) -> Decisions:
    """Wishes that differ from the parent in one to three ways."""
    domains: dict[str, Domain] = {}

    def replay(name: str, domain: Domain) -> Any:
        domains[name] = domain
        return parent[name]

    space.build(replay)
    open_names = [name for name, domain in domains.items() if isinstance(domain, Range) or len(domain) > 1]
    if not open_names:
        return parent
    depth = parent["depth"]
    weights = [
        1.5 / depth if name.startswith("layers.") else 0.5 if name.startswith("inputs.") else _EMPHASIS.get(name, 1)
        for name in open_names
    ]
    # New layers take after the last, and after the first in whether they are read.
    child = parent | {"aggregator": parent[f"layers.{depth - 1}.aggregator"], "skip": parent["layers.0.skip"]}
    for name in rng.choices(open_names, weights, k=rng.choice((1, 2, 2, 3))):
        child[name] = _nearby(domains[name], parent[name], rng)
        if name.count(".") == 2 and name.startswith("layers.") and rng.random() < 0.5:
            kind = name.rpartition(".")[2]
            child |= {f"layers.{index}.{kind}": child[name] for index in range(depth)} | {kind: child[name]}
    if (parent.get("relations"), child.get("relations")) == ("all", "some"):
        child[f"relations.{rng.choice(space.family_names)}"] = False
    if child["depth"] > depth:
        child[f"layers.{depth - 1}.skip"], child[f"layers.{child['depth'] - 1}.skip"] = child["skip"], True
    return child
