"""The playbook of a task on whole graphs."""

from dataclasses import replace

from sane.data.dataset import Problem
from sane.features.boosting import Table
from sane.features.pooled import PooledTable
from sane.searchers.playbooks.node import Playbook, Rival, block_named, ranking_choice_refusal
from sane.searchers.standards import design
from sane.space.architecture import NONE, Architecture
from sane.space.space import Decisions, Space, name_of


def _design(aggregator: str, depth: int, *inputs: str, decay: float = 1e-5, **settings: object) -> Decisions:
    """Without dropout: noise in the nodes' states shifts their pooled maxima and the batch norms' statistics."""
    usual = {"norm": "batch", "dropout": 0.0, "width": 32, "heads": 4}
    return design(aggregator, depth, 0.005, decay, *inputs, **usual | settings)


def _suits_any_graph(name: str) -> bool:
    block = block_named(name)
    return not block.transductive and not block.late


def refusal_for_graphs(architecture: Architecture) -> str | None:
    """Why it cannot classify or regress whole graphs, and the mend."""
    if architecture.sampler.name != "full":
        return 'A graph task trains on batches of whole graphs.\nLeave out "sampler", and set training.batch_size.'
    if architecture.propagation != NONE:
        return 'A graph task pools the states of its layers, so it has no use for "propagation".\nLeave it out.'
    if architecture.reads_types:
        return 'These graphs have no types.\nLeave out "heterogeneity" and the layers\' "relations".'
    if bound := [choice.name for choice in architecture.inputs if not _suits_any_graph(choice.name)]:
        return f"The input {bound[0]} describes the nodes of one graph.\nUse degree, returns or colours."
    return ranking_choice_refusal(architecture, "graph")


class GraphPlaybook(Playbook):
    @property
    def space(self) -> str:
        return "graph"

    @property
    def plain(self) -> Decisions:
        return _design("gin", 3, *([] if self.problem.graph.features.width else ["degree"]))

    @property
    def supernet(self) -> Decisions:
        return _design("gin", 3, "degree", residual=True)

    def standards(self) -> list[Decisions]:
        """They differ in kind, as a small validation set cannot tell near relatives apart."""
        return [
            _design("gin", 4, "degree", readout="combined"),
            _design("none", 1, "degree", "colours", input_dropout=0.3, width=64),
            _design("sage_mean", 2, "degree", "returns", readout="combined"),
            _design("gin", 2, decay=1e-6, subgraphs="nested") | {"training.learning_rate": 0.01},
            _design("gin", 2, "colours", input_dropout=0.3),
            _design("gcn", 2, "degree", "colours", readout="mean", norm="none", input_dropout=0.5, dropout=0.3),
            _design("gin", 2, "degree"),
            _design("sage_sum", 5, "degree", "returns", readout="combined", residual=True, width=64),
            _design("none", 1, "degree", "colours", decay=3e-3, input_dropout=0.5, dropout=0.5),
            _design("sage_sum", 3, "degree", norm="none", residual=True, width=64),
            _design("gat", 3, "degree", "returns", readout="mean", separate_self=True),
            _design("gin", 3, decay=1e-6, subgraphs="gnn_ak"),
        ]

    def rivals(self) -> dict[str, Rival]:
        """The MLP pools its nodes without reading a link."""
        gin = [self.plain, self.plain | {"depth": 5, "width": 64}, self.plain | {"depth": 2, "dropout": 0.3}]
        return {"gin": Rival(gin, 0.1), "mlp": Rival([_design("none", 1), _design("none", 2, readout="mean")], 0.03)}

    def table(self, problem: Problem) -> Table:
        return PooledTable(problem)

    def narrowed(self, space: Space) -> Space:
        space = super().narrowed(space).listing({"sampler": ["full"], "propagation": ["none"]})
        return replace(space, inputs=tuple(each for each in space.inputs if _suits_any_graph(name_of(each))))

    def completed(self, architecture: Architecture) -> Architecture:
        return architecture

    def refusal(self, architecture: Architecture) -> str | None:
        return refusal_for_graphs(architecture)
