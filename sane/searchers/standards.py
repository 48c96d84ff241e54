"""Strong standard designs, as wishes that `Space.closest` fits to any space."""

from sane.graph.graph import Graph
from sane.space.space import Decisions


def _design(aggregator: str, depth: int, rate: float, decay: float, *inputs: str, **settings: object) -> Decisions:
    training = {"training.learning_rate": rate, "training.weight_decay": decay}
    wanted = {f"inputs.{name}": True for name in inputs}
    general = {"aggregator": aggregator, "depth": depth, "scaling": "quantile", "directions": "both"}
    return general | training | wanted | settings


_NORMED = {"norm": "batch", "input_dropout": 0.2}
_RESIDUAL = {"residual": True, "norm": "layer", "dropout": 0.2}
_DEEP = {"norm": "batch", "dropout": 0.2, "skip": False, "width": 32}


def baseline_settings(aggregator: str) -> list[Decisions]:
    """Plain two-layer networks, as people tune them by hand."""
    return [
        _design(aggregator, 2, 0.01, 5e-4, skip=False),
        _design(aggregator, 2, 0.01, 1e-6, skip=False, dropout=0.2),
        _design(aggregator, 2, 0.005, 2e-3, skip=False, input_dropout=0.6),
    ]


def sampled_designs(graph: Graph) -> list[Decisions]:
    """For a search on samples, where labels are plenty and every input is dear."""
    inputs = () if graph.features.width else ("degree", "spectral", "labels")

    def design(aggregator: str, depth: int, *more: str, **settings: object) -> Decisions:
        return _design(aggregator, depth, 0.01, 1e-6, *inputs, *more, **{"dropout": 0.0, "norm": "batch"} | settings)

    return [
        design("sage_mean", 2),
        design("none", 2, propagation="sign", width=128),
        design("sage_mean", 1, width=128),
        design("none", 2, propagation="sgc", width=128),
        design("sage_mean", 3, sampler="saint_walk", residual=True),
        design("sage_mean", 1, "labels", width=128),
        design("sage_mean", 3, sampler="cluster", residual=True),
        design("gcn", 2, separate_self=True),
        design("gat", 2, separate_self=True, heads=4),
        design("sage_max", 2),
        design("sage_sum", 2, "degree"),
    ]


def standard_designs(graph: Graph) -> list[Decisions]:
    """In order of promise, as a short search cannot afford them all."""
    structure = ("degree", "spectral", "labels")
    if not graph.features.width:
        return [
            _design("sage_mean", 2, 0.01, 1e-4, *structure, **_RESIDUAL),
            _design("none", 2, 0.01, 1e-5, *structure, "node2vec", **_RESIDUAL),
            _design("gcn", 2, 0.01, 5e-4, *structure, "node2vec", **_NORMED, separate_self=True),
            _design("sage_mean", 2, 0.01, 1e-4, "degree", "labels", **_NORMED),
            _design("sage_sum", 3, 0.01, 1e-6, "degree", **_DEEP, residual=True),
            _design("gat", 2, 0.01, 5e-4, *structure),
        ]
    statistics = (*structure, "neighbour_statistics")
    return [
        _design("sage_mean", 2, 0.01, 1e-4, "degree", "labels", **_NORMED),
        _design("gcn", 2, 0.01, 1e-3, **_NORMED, separate_self=True, dropout=0.6),
        baseline_settings("gcn")[0],
        _design("sage_mean", 8, 0.01, 1e-6, **_DEEP),
        _design("none", 2, 0.01, 1e-5, *statistics, **_RESIDUAL, scaling="bins"),
        _design("sage_max", 3, 0.01, 1e-5, "degree", **_DEEP | {"skip": True}),
        baseline_settings("gcn")[2],
        # Averaging and dropout both fade what one distant node sends; this has neither.
        _design("sage_max", 8, 0.01, 1e-6, norm="batch", residual=True, dropout=0.0, width=32, scaling="standard"),
        _design("sage_mean", 2, 0.01, 1e-4, *statistics, **_NORMED, dropout=0.3),
        _design("none", 2, 0.01, 5e-4),
        _design("sage_sum", 2, 0.01, 1e-5, **_DEEP | {"skip": True}, scaling="standard"),
        _design("gcn", 2, 0.005, 5e-3, input_dropout=0.4, residual=True),
        _design("gcn", 2, 0.003, 2e-3, input_dropout=0.6, dropout=0.6, width=128),
        _design("gat", 2, 0.01, 5e-4, separate_self=True, input_dropout=0.4),
        _design("gcn", 12, 0.01, 1e-6, **_DEEP, residual=True, separate_self=True),
    ]


SUPERNET_SETTINGS = _design("gcn", 3, 0.01, 1e-4, **_RESIDUAL | {"dropout": 0.3}, width=32, heads=4)
