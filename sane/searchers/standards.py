"""Strong standard designs, as wishes that `Space.closest` fits to any space."""

from sane.graph.graph import Graph
from sane.space.space import Decisions


def design(aggregator: str, depth: int, rate: float, decay: float, *inputs: str, **settings: object) -> Decisions:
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
        design(aggregator, 2, 0.01, 5e-4, skip=False),
        design(aggregator, 2, 0.01, 1e-6, skip=False, dropout=0.2),
        design(aggregator, 2, 0.005, 2e-3, skip=False, input_dropout=0.6),
    ]


def sampled_designs(graph: Graph) -> list[Decisions]:
    """For a search on samples, where labels are plenty and every input is dear."""
    inputs = () if graph.features.width else ("degree", "spectral", "labels")

    def sampled(aggregator: str, depth: int, *more: str, **settings: object) -> Decisions:
        return design(aggregator, depth, 0.01, 1e-6, *inputs, *more, **{"dropout": 0.0, "norm": "batch"} | settings)

    return [
        sampled("sage_mean", 2),
        sampled("none", 2, propagation="sign", width=128),
        sampled("sage_mean", 1, width=128),
        sampled("none", 2, propagation="sgc", width=128),
        sampled("sage_mean", 3, sampler="saint_walk", residual=True),
        sampled("sage_mean", 1, "labels", width=128),
        sampled("sage_mean", 3, sampler="cluster", residual=True),
        sampled("gcn", 2, separate_self=True),
        sampled("gat", 2, separate_self=True, heads=4),
        sampled("sage_max", 2),
        sampled("sage_sum", 2, "degree"),
    ]


def standard_designs(graph: Graph) -> list[Decisions]:
    """In order of promise, as a short search cannot afford them all."""
    structure = ("degree", "spectral", "labels")
    if not graph.features.width:
        return [
            design("sage_mean", 2, 0.01, 1e-4, *structure, **_RESIDUAL),
            design("none", 2, 0.01, 1e-5, *structure, "node2vec", **_RESIDUAL),
            design("gcn", 2, 0.01, 5e-4, *structure, "node2vec", **_NORMED, separate_self=True),
            design("sage_mean", 2, 0.01, 1e-4, "degree", "labels", **_NORMED),
            design("sage_sum", 3, 0.01, 1e-6, "degree", **_DEEP, residual=True),
            design("gat", 2, 0.01, 5e-4, *structure),
        ]
    statistics = (*structure, "neighbour_statistics")
    return [
        design("sage_mean", 2, 0.01, 1e-4, "degree", "labels", **_NORMED),
        design("gcn", 2, 0.01, 1e-3, **_NORMED, separate_self=True, dropout=0.6),
        baseline_settings("gcn")[0],
        design("sage_mean", 8, 0.01, 1e-6, **_DEEP),
        design("none", 2, 0.01, 1e-5, *statistics, **_RESIDUAL, scaling="bins"),
        design("sage_max", 3, 0.01, 1e-5, "degree", **_DEEP | {"skip": True}),
        baseline_settings("gcn")[2],
        # Averaging and dropout both fade what one distant node sends; this has neither.
        design("sage_max", 8, 0.01, 1e-6, norm="batch", residual=True, dropout=0.0, width=32, scaling="standard"),
        design("sage_mean", 2, 0.01, 1e-4, *statistics, **_NORMED, dropout=0.3),
        design("none", 2, 0.01, 5e-4),
        design("sage_sum", 2, 0.01, 1e-5, **_DEEP | {"skip": True}, scaling="standard"),
        design("gcn", 2, 0.005, 5e-3, input_dropout=0.4, residual=True),
        design("gcn", 2, 0.003, 2e-3, input_dropout=0.6, dropout=0.6, width=128),
        design("gat", 2, 0.01, 5e-4, separate_self=True, input_dropout=0.4),
        design("gcn", 12, 0.01, 1e-6, **_DEEP, residual=True, separate_self=True),
    ]


SUPERNET_SETTINGS = design("gcn", 3, 0.01, 1e-4, **_RESIDUAL | {"dropout": 0.3}, width=32, heads=4)
