"""The playbook of a task on edges."""

from sane.data.dataset import Problem
from sane.features.boosting import Table
from sane.features.edges import EdgeTable
from sane.searchers.playbooks.node import Rival
from sane.searchers.playbooks.pairs import PairPlaybook
from sane.searchers.standards import baseline_settings, design
from sane.space.space import Decisions

_SUMMARIES = ("edge_statistics", "degree")


def _design(aggregator: str, depth: int, decay: float, *inputs: str, **settings: object) -> Decisions:
    return design(aggregator, depth, 0.01, decay, *inputs, **{"width": 32, "dropout": 0.2} | settings)


class EdgePlaybook(PairPlaybook):
    subject = "An edge task"

    @property
    def space(self) -> str:
        return "edge"

    @property
    def plain(self) -> Decisions:
        return _design("sage_mean", 2, 1e-4, *_SUMMARIES)

    @property
    def supernet(self) -> Decisions:
        return self.plain | {"heads": 4, "residual": True}

    def standards(self) -> list[Decisions]:
        """With embeddings and no neighbours, the network is a factorised matrix: often the best model of ratings."""
        return [
            _design("sage_mean", 1, 1e-4, *_SUMMARIES, "identity"),
            self.plain,
            _design("none", 1, 2e-4, *_SUMMARIES, "identity", activation="elu", dropout=0.1),
            _design("sage_mean", 2, 1e-4, *_SUMMARIES, heterogeneity="rgcn"),
            _design("none", 1, 1e-5, *_SUMMARIES, width=64),
            _design("sage_mean", 1, 1e-3, *_SUMMARIES, "identity", dropout=0.4),
            _design("sage_max", 2, 1e-5, *_SUMMARIES, norm="batch"),
            _design("gcn", 2, 1e-4, *_SUMMARIES, "identity", "spectral", separate_self=True),
            _design("sage_mean", 2, 1e-4, *_SUMMARIES, heterogeneity="hgt", heads=4),
        ]

    def rivals(self) -> dict[str, Rival]:
        """The MLP reads an edge's columns and those of its ends, and nothing else."""
        blind = [self.plain, _design("sage_mean", 1, 1e-4, *_SUMMARIES, "identity")]
        return {
            "blind": Rival(blind, 0.1),
            "mlp": Rival([each | {"width": 32} for each in baseline_settings("none")], 0.04),
        }

    def table(self, problem: Problem) -> Table:
        return EdgeTable(problem)
