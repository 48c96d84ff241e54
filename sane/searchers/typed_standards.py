"""Strong standard designs for typed graphs, each list in order of promise."""

from typing import Any

from sane.searchers.standards import design
from sane.space.space import Decisions

_CAREFUL: Decisions = {"scaling": "standard", "input_dropout": 0.6}
_PLENTY: Decisions = {"input_dropout": 0.0, "dropout": 0.0, "norm": "layer", "rate": 0.01, "decay": 1e-6}  # of labels

# Two nodes of one type are often four hops apart, and so deep a network must be kept from learning by heart.
_FAR: Decisions = {"aggregator": "gcn", "skip": False, "activation": "elu", "width": 32, "input_dropout": 0.8}
_FAR |= {"rate": 0.01, "decay": 1e-4}


def _typed(name: str, depth: int, *inputs: str, rate: float = 0.005, decay: float = 1e-3, **settings: Any) -> Decisions:
    return design("sage_mean", depth, rate, decay, *inputs) | _CAREFUL | {"heterogeneity": name} | settings


def _fused(hops: int, components: int, *inputs: str, decay: float = 1e-3, **settings: Any) -> Decisions:
    options = {"propagation.sehgnn.hops": hops, "propagation.sehgnn.components": components}
    usual: Decisions = {"propagation": "sehgnn", "width": 32, "input_dropout": 0.4}
    return _typed("blind", 1, *inputs, decay=decay, **usual | options | settings)


def blind_designs(sampled: bool) -> list[Decisions]:
    if sampled:
        return [_typed("blind", 2, "relations", aggregator=name, **_PLENTY) for name in ("sage_mean", "gat")]
    return [
        _typed("blind", 2, aggregator="gcn"),
        _typed("blind", 4, "labels", **_FAR) | {"aggregator": "sage_mean"},
        _typed("blind", 4, **_FAR),
        _typed("blind", 2, aggregator="gat", skip=False, activation="elu", heads=4),
        _typed("blind", 2, "relations", input_dropout=0.2, norm="layer"),
    ]


def designs_for_features() -> list[Decisions]:
    return [
        _typed("rgcn", 2, norm="layer"),
        _fused(4, 64, "labels"),
        _typed("han", 1, activation="elu"),
        _fused(3, 128, input_dropout=0.6),
        _typed("blind", 2, aggregator="gcn"),
        _typed("han", 1, "labels", activation="elu"),
        _fused(2, 64, "labels"),
        _typed("blind", 4, **_FAR),
        _typed("simple_hgn", 2, activation="elu", residual=True, normalise_embedding=True, heads=4),
        _typed("rgcn", 2, "degree", "relations", input_dropout=0.0, dropout=0.2, decay=1e-5, norm="layer"),
        _typed("hgt", 2, norm="layer", width=32, heads=4),
    ]


def designs_for_ids() -> list[Decisions]:
    light: Decisions = {"input_dropout": 0.0, "rate": 0.01, "decay": 5e-4, "width": 16, "dropout": 0.2}
    return [
        _typed("rgcn", 2, **light),
        _typed("rgcn", 2, "relations", "labels", **light | {"width": 32}),
        _fused(3, 64, "labels", "relations"),
        _typed("blind", 2, "relations", aggregator="gcn", **light | {"width": 64}),
        _typed("rgcn", 1, "relations", **light | {"width": 32}),
        _typed("simple_hgn", 2, "relations", residual=True, heads=4, **light | {"width": 32}),
        _typed("han", 1, "labels", activation="elu"),
    ]


def sampled_designs() -> list[Decisions]:
    return [
        _typed("rgcn", 2, **_PLENTY),
        _fused(2, 64, **_PLENTY),
        _typed("blind", 2, "relations", **_PLENTY),
        _typed("rgcn", 2, "labels", "degree", **_PLENTY),
        _fused(2, 64, "labels", **_PLENTY),
        _typed("rgcn", 1, width=128, **_PLENTY),
        _typed("simple_hgn", 2, residual=True, heads=4, **_PLENTY),
        _typed("hgt", 2, heads=4, **_PLENTY),
    ]
