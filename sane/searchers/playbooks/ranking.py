"""The playbooks of link prediction and of entity alignment."""

from dataclasses import replace
from typing import ClassVar

from sane.graph.families import families
from sane.searchers.playbooks.node import Rival
from sane.searchers.playbooks.pairs import PairPlaybook
from sane.searchers.standards import design
from sane.space.architecture import Architecture
from sane.space.space import Decisions, Space, load_space, name_of
from sane.tasks.objectives import objective_of

_EMBEDDINGS = ("identity", "anchors")
_USUAL = ("activation", "dropout", "normalise_embedding", "layer_aggregator")


def _light(depth: int, rate: float, decay: float, *inputs: str, **settings: object) -> Decisions:
    usual = {"activation": "identity", "dropout": 0.0, "normalise_embedding": True, "heads": 1}
    return design("lightgcn", depth, rate, decay, *inputs) | usual | settings


def _softmax(temperature: float, popularity: float = 0.0) -> Decisions:
    options = {"temperature": temperature, "popularity": popularity}
    return {"training.objective": "softmax"} | {f"training.objective.softmax.{key}": options[key] for key in options}


class _RankingPlaybook(PairPlaybook):
    subject = "A ranking"
    embedding: ClassVar[object]  # the input that tells nodes apart where nothing else does

    @property
    def space(self) -> str:
        return self.problem.graph.level

    @property
    def supernet(self) -> Decisions:
        return self.plain | {"width": 32}

    def narrowed(self, space: Space) -> Space:
        """A featureless node is nothing without an embedding, so that is no decision."""
        space = super().narrowed(space)
        inputs = list(space.inputs)
        if name_of(self.embedding) not in map(name_of, inputs):
            inputs.append(self.embedding)
        fixed = {f"inputs.{name_of(self.embedding)}": [True]} if self._needs_embeddings else {}
        return replace(space, inputs=tuple(inputs), fixed={**space.fixed, **fixed})

    @property
    def _needs_embeddings(self) -> bool:
        graph = self.problem.graph
        assert graph.schema is not None
        return any(graph.schema.featureless[graph.schema.node_types[end.start]] for end in graph.ends)

    def completed(self, architecture: Architecture) -> Architecture:
        """A node classifier's dropout and decay would erase the embeddings."""
        usual, given = load_space(self.space).closest(self.plain)[0], architecture.model_fields_set
        settings, training = usual.to_dict(), architecture.to_dict()["training"]
        unsaid = {key: settings[key] for key in _USUAL if key not in given}
        if not any(choice.name in _EMBEDDINGS for choice in architecture.inputs) and self._needs_embeddings:
            unsaid["inputs"] = [*architecture.to_dict()["inputs"], *settings["inputs"]]
        elif "inputs" not in given:
            unsaid["inputs"] = settings["inputs"]
        written = {key: training[key] for key in architecture.training.model_fields_set & training.keys()}
        if "objective" not in written:
            is_unit = unsaid.get("normalise_embedding", architecture.normalise_embedding)
            written["objective"] = settings["training"]["objective"] if is_unit else "bpr"
        return architecture.replace(**unsaid, training=settings["training"] | written)

    def refusal(self, architecture: Architecture) -> str | None:
        if objective_of(architecture).triples and architecture.heterogeneity.name != "kgat":
            return 'The loss on triples trains KGAT\'s relations.\nUse "heterogeneity": "kgat", or leave "triples" out.'
        return super().refusal(architecture)


class LinkPlaybook(_RankingPlaybook):
    embedding: ClassVar[object] = {"name": "identity", "of": "all"}

    @property
    def plain(self) -> Decisions:
        return _light(2, 0.015, 1e-9, "identity", layer_aggregator="mean") | _softmax(0.2, 0.15)

    def standards(self) -> list[Decisions]:
        """Other relations may inform the ranked one or dilute it, so designs come with and without them."""
        assert self.problem.graph.schema is not None
        plain, names = self.plain, list(families(self.problem.graph.schema).values())
        alone = plain | {"relations": "some"} | {f"relations.{name}": name == names[0] for name in names}
        weighted = plain | {"training.learning_rate": 0.01, "layer_aggregator": "concat"}
        return [
            plain,
            alone,
            alone | {"width": 128},
            alone | {"depth": 3, "input_dropout": 0.3},
            plain | _softmax(0.1, 0.05) | {"depth": 3},
            weighted | {"aggregator": "gcn", "dropout": 0.1},
            alone | _softmax(0.35, 0.2),
            plain | {"depth": 1, "input_dropout": 0.1, "inputs.relations": True},
            weighted | {"aggregator": "sage_mean", "inputs.identity": False, "activation": "tanh"},
            weighted | {"heterogeneity": "kgat", "depth": 1},
        ]

    def rivals(self) -> dict[str, Rival]:
        """As published, with BPR. KGAT learns so slowly by it that the softmax is tried first."""
        bpr = self.plain | {"normalise_embedding": False, "training.objective": "bpr", "training.learning_rate": 0.2}
        lightgcn = [
            bpr | {"depth": 3, "training.weight_decay": 1e-7},
            bpr | {"depth": 4, "training.weight_decay": 1e-6},
        ]
        layers: Decisions = {"heterogeneity": "kgat", "layer_aggregator": {"name": "unit_concat", "first": False}}
        layers |= {"training.learning_rate": 0.01, "training.weight_decay": 1e-6}
        published = bpr | layers | {"dropout": 0.1, "training.objective": {"name": "bpr", "triples": 1.0}}
        kgat = [self.plain | layers | {"depth": 1}, published]
        return {"lightgcn": Rival(lightgcn, 0.08), "kgat": Rival(kgat, 0.1)}


class AlignmentPlaybook(_RankingPlaybook):
    embedding = "anchors"

    @property
    def plain(self) -> Decisions:
        settings = {"layer_aggregator": "unit_concat", "width": 128, "dropout": 0.1}
        return _light(2, 0.01, 0.0, "anchors", "relations", **settings) | _softmax(0.1)

    def standards(self) -> list[Decisions]:
        plain = self.plain
        return [
            plain,
            plain | {"depth": 3},
            plain | {"width": 256} | _softmax(0.06),
            plain | {"inputs.identity": True, "dropout": 0.2},
            plain | {"inputs.anchors.rounds": 0, "depth": 3},
        ]

    def rivals(self) -> dict[str, Rival]:
        return {}

    def refusal(self, architecture: Architecture) -> str | None:
        if objective_of(architecture).popularity:
            return 'An entity has one counterpart, so none is more popular than another.\nLeave "popularity" out.'
        return super().refusal(architecture)
