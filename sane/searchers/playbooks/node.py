"""The playbook of a node task on a graph without types, which the others change."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from sane.data.dataset import Problem
from sane.features.block import Block
from sane.features.boosting import Table
from sane.features.trees import StatisticsTable
from sane.graph.graph import RANKINGS, Level
from sane.sampling.batch import subgraph_head
from sane.searchers.standards import SUPERNET_SETTINGS, baseline_settings, sampled_designs, standard_designs
from sane.space.architecture import NONE, Architecture
from sane.space.choice import Choice
from sane.space.registry import INPUTS
from sane.space.space import Decisions, Space, name_of


def block_named(name: str) -> Block:
    return Choice(name=name).make(INPUTS)


def ranking_choice_refusal(architecture: Architecture, level: Level) -> str | None:
    """For what only a ranking reads, and would otherwise be ignored."""
    if architecture.training.objective is not None and level not in RANKINGS:
        return "Only link prediction and alignment have a choice of loss.\nLeave out training.objective."
    if level != "alignment" and any(choice.name == "anchors" for choice in architecture.inputs):
        return "The input anchors ties the two graphs of an alignment together.\nLeave it out."
    return None


class Rival(NamedTuple):
    """A baseline network: the best of its `designs`."""

    designs: list[Decisions]
    share: float  # of the allowance
    fewest: int = 1  # designs to try, whatever they cost


@dataclass(frozen=True)
class Playbook:
    """Designs are wishes, which `Space.closest` fits to any space."""

    problem: Problem
    sampled: bool  # whether the search runs on samples

    @property
    def space(self) -> str:
        """What `default` stands for."""
        return "large" if self.sampled else "default"

    @property
    def plain(self) -> Decisions:
        """The usual first try, and the yardstick for how large the problem is."""
        return baseline_settings("gcn")[0]

    @property
    def supernet(self) -> Decisions:
        return SUPERNET_SETTINGS | ({"depth": 2} if self.sampled else {})

    def standards(self) -> list[Decisions]:
        """Strong designs, in order of promise."""
        return (sampled_designs if self.sampled else standard_designs)(self.problem.graph)

    def rivals(self) -> dict[str, Rival]:
        # Without features, a GCN has only the structure to go on.
        structure = dict.fromkeys(("inputs.degree", "inputs.spectral"), not self.problem.graph.features.width)
        gcn = [each | structure for each in baseline_settings("gcn")]
        return {"gcn": Rival(gcn, 0.1), "mlp": Rival(baseline_settings("none"), 0.04)}

    def table(self, problem: Problem) -> Table:
        """What the boosted trees see of each row."""
        return StatisticsTable(problem)

    def narrowed(self, space: Space) -> Space:
        """Without the decisions that cannot matter on this problem, or cannot be used on it."""
        graph = self.problem.graph
        if self.sampled:
            sampling = [entry for entry in space.listed("sampler") if name_of(entry) != "full"] or ["neighbor"]
            space = space.listing({"sampler": sampling})
        if graph.level == "node" and (models := set(map(name_of, space.listed("subgraphs")))) != {"none"}:
            listed = space.listed("sampler")
            shadows = [entry for entry in listed if subgraph_head(Choice(name=name_of(entry)))] or ["shadow_hop"]
            others = [entry for entry in listed if entry not in shadows and "none" in models]
            space = space.listing({"sampler": others + shadows})
        if not graph.directed:
            space = space.fixing({"directions": "incoming"})
        if not graph.features.numbers.shape[1]:
            space = space.listing({"scaling": ["none"]})
        if graph.schema is None:
            space = space.listing({"heterogeneity": ["blind"]})
        if graph.level != "graph":
            space = space.listing({"readout": ["sum"]})
        if graph.level == "node":
            space = space.listing({"training.batch_size": [None]})
        if graph.level not in RANKINGS:
            space = space.listing({"training.objective": [None]})
        if graph.level != "alignment":
            space = replace(space, inputs=tuple(entry for entry in space.inputs if name_of(entry) != "anchors"))
        if self.problem.inductive:
            usable = [entry for entry in space.inputs if not block_named(name_of(entry)).transductive]
            space = replace(space, inputs=tuple(usable))
        return space

    def completed(self, architecture: Architecture) -> Architecture:
        """One that a person wrote, with what this problem needs and they left unsaid."""
        if architecture.subgraphs != NONE and "sampler" not in architecture.model_fields_set:
            return architecture.replace(sampler="shadow_hop")
        return architecture

    def refusal(self, architecture: Architecture) -> str | None:
        """Why it cannot be trained on this problem, and the mend."""
        if architecture.reads_types and self.problem.graph.schema is None:
            return 'This graph has no types.\nUse "heterogeneity": "blind", and leave out the layers\' "relations".'
        if architecture.propagation.name == "sehgnn" and self.problem.graph.schema is None:
            return "This graph has no types, so it has no meta-paths.\nUse the propagation sign."
        if architecture.subgraphs != NONE and not subgraph_head(architecture.sampler):
            return (
                "On a node task, subgraphs are taken within each target's own subgraph.\n"
                "Use the sampler shadow_hop or shadow_ppr."
            )
        if architecture.training.batch_size and self.problem.graph.level == "node":
            return 'training.batch_size counts graphs, edges or links.\nFor nodes, give "batch_size" to the sampler.'
        return ranking_choice_refusal(architecture, self.problem.graph.level)
