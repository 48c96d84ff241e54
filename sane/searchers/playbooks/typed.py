"""The playbook of a node task on a typed graph."""

from dataclasses import replace

from sane.graph.families import families
from sane.graph.layout import Layout
from sane.graph.meta_paths import RoundTrips
from sane.sampling.sampler import is_large
from sane.searchers.playbooks.node import Playbook, Rival
from sane.searchers.standards import SUPERNET_SETTINGS, baseline_settings
from sane.searchers.typed_standards import blind_designs, designs_for_features, designs_for_ids, sampled_designs
from sane.space.architecture import Architecture
from sane.space.space import Decisions, Space, name_of


class TypedPlaybook(Playbook):
    @property
    def space(self) -> str:
        return "typed"

    @property
    def _embeds(self) -> bool:
        """Whether featureless nodes get embeddings unasked. In a large graph, every step would update too many."""
        graph = self.problem.graph
        assert graph.schema is not None
        return any(graph.schema.featureless) and not is_large(graph) and not self.problem.inductive

    @property
    def _inputs(self) -> Decisions:
        return {"inputs.identity": self._embeds}

    @property
    def plain(self) -> Decisions:
        return super().plain | self._inputs

    @property
    def supernet(self) -> Decisions:
        return SUPERNET_SETTINGS | self._inputs | {"depth": 2, "scaling": "standard"}

    def standards(self) -> list[Decisions]:
        if self.sampled:
            designs = sampled_designs()
        else:
            assert self.problem.graph.schema is not None
            designs = designs_for_ids() if all(self.problem.graph.schema.featureless) else designs_for_features()
        return [each | self._inputs for each in designs]

    def rivals(self) -> dict[str, Rival]:
        designs = blind_designs(self.sampled)
        blind = Rival([each | self._inputs for each in designs], 0.12, fewest=1 if self.sampled else 2)
        return {"blind": blind, "mlp": Rival(baseline_settings("none"), 0.04)}

    def narrowed(self, space: Space) -> Space:
        graph, space = self.problem.graph, super().narrowed(space)
        assert graph.schema is not None
        if graph.level != "node":
            space = _without(space, "propagation", "sehgnn", "none")
        if is_large(graph):  # even estimating its cost takes its meta-paths' edges
            space = _without(space, "heterogeneity", "han", "blind")
        return replace(space, families=families(graph.schema))

    def completed(self, architecture: Architecture) -> Architecture:
        is_fused = architecture.propagation.name == "sehgnn"
        inputs = ["identity"] * self._embeds + ["labels"] * (is_fused and not self.problem.inductive)
        completed = super().completed(architecture)
        return (
            completed if "inputs" in architecture.model_fields_set or not inputs else completed.replace(inputs=inputs)
        )

    def refusal(self, architecture: Architecture) -> str | None:
        graph, view = self.problem.graph, architecture.typed_view
        if architecture.propagation.name == "sehgnn" and graph.level != "node":
            return 'sehgnn describes only the nodes of one labelled type.\nUse a "heterogeneity" in its place.'
        if isinstance(view, RoundTrips) and not view.of(Layout.of(graph)):
            return "No relation reaches the predicted type, so han has no meta-path.\nUse another heterogeneity."
        return super().refusal(architecture)


def _without(space: Space, key: str, name: str, otherwise: str) -> Space:
    return space.listing({key: [each for each in space.listed(key) if name_of(each) != name] or [otherwise]})
