"""The playbook of a task on edges."""

from dataclasses import replace

from sane.data.dataset import Problem
from sane.features.boosting import Table
from sane.features.edges import EdgeTable
from sane.searchers.playbooks.node import Rival
from sane.searchers.playbooks.typed import TypedPlaybook
from sane.searchers.standards import baseline_settings, design
from sane.space.architecture import NONE, Architecture
from sane.space.choice import Choice
from sane.space.registry import INPUTS
from sane.space.space import Decisions, Space, name_of

_SAMPLERS = ("full", "neighbor")
_SUMMARIES = ("edge_statistics", "degree")


def _is_late(name: str) -> bool:
    return Choice(name=name).make(INPUTS).late


def _design(aggregator: str, depth: int, decay: float, *inputs: str, **settings: object) -> Decisions:
    return design(aggregator, depth, 0.01, decay, *inputs, **{"width": 32, "dropout": 0.2} | settings)


class EdgePlaybook(TypedPlaybook):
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

    def narrowed(self, space: Space) -> Space:
        space = super().narrowed(space)
        samplers = [each for each in space.listed("sampler") if name_of(each) in _SAMPLERS]
        usable = {"sampler": samplers or [_SAMPLERS[self.sampled]], "propagation": ["none"], "subgraphs": ["none"]}
        inputs = tuple(each for each in space.inputs if not _is_late(name_of(each)))
        return replace(space.listing(usable), inputs=inputs)

    def refusal(self, architecture: Architecture) -> str | None:
        if architecture.sampler.name not in _SAMPLERS:
            return "An edge task needs the states of both ends of each edge.\nUse the sampler full or neighbor."
        if architecture.propagation != NONE or architecture.subgraphs != NONE:
            return 'An edge task has no use for "propagation" or "subgraphs".\nLeave them out.'
        if late := [choice.name for choice in architecture.inputs if _is_late(choice.name)]:
            return f"The input {late[0]} needs labelled nodes, but here edges are labelled.\nLeave it out."
        return super().refusal(architecture)
