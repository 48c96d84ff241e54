"""One network and how to train it: the JSON that a search exports."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictStr,
    ValidationError,
    field_serializer,
    field_validator,
    model_validator,
)

from sane.errors import SaneError
from sane.space import registry
from sane.space.choice import Choice, registered_in
from sane.space.files import explain, read_document
from sane.storage.atomic import write_json

FORMAT = 1
MAX_DEPTH = 64
NONE = Choice(name="none")
BLIND = Choice(name="blind")
TYPED_SAMPLERS = ("neighbor", "full")  # those whose batches can have types

Width = Annotated[int, Field(strict=True, ge=1, le=8192)]
Heads = Annotated[int, Field(strict=True, ge=1, le=64)]
Rate = Annotated[float, Field(strict=True, ge=0, lt=1)]
Activation = Annotated[Choice, registered_in(registry.ACTIVATIONS)]
Norm = Annotated[Choice, registered_in(registry.NORMS)]
Directions = Literal["incoming", "both"]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Layer(_Strict):
    """A setting left as None is the network's."""

    aggregator: Annotated[Choice, registered_in(registry.AGGREGATORS)]
    skip: StrictBool = True  # whether the output reaches the layer aggregator
    width: Width | None = None
    heads: Heads | None = None
    activation: Activation | None = None
    dropout: Rate | None = None
    residual: StrictBool | None = None
    norm: Norm | None = None
    separate_self: StrictBool | None = None
    directions: Directions | None = None
    relations: tuple[StrictStr, ...] | None = None  # those that it reads; None: all


class Training(_Strict):
    learning_rate: Annotated[float, Field(strict=True, gt=0)] = 0.005
    weight_decay: Annotated[float, Field(strict=True, ge=0)] = 0.0005
    gradient_clip: Annotated[float, Field(strict=True, gt=0)] | None = None  # the longest gradient, by its L2 norm
    batch_size: Annotated[int, Field(strict=True, ge=1, le=10**7)] | None = None  # graphs, edges or links in a step
    objective: Annotated[Choice, registered_in(registry.OBJECTIVES)] | None = None  # of a ranking


class TypedChoice(Choice):
    """A heterogeneity, where it stands in for a layer's aggregator."""


class Need(NamedTuple):
    """What a choice asks of another key of the architecture. A registered entry lists these as `needs`."""

    key: str
    names: tuple[str, ...]  # any of them will do; a space falls back on the first
    reason: str


# In order of precedence: a space bends the later ones to the earlier.
_NEEDY = {
    "heterogeneity": registry.HETEROGENEITIES,
    "subgraphs": registry.SUBGRAPHS,
    "propagation": registry.PROPAGATIONS,
}
PAIRED_KEYS = (*_NEEDY, "sampler")


def unmet_need(choices: Mapping[str, Choice]) -> tuple[str, Need] | None:
    """The first of the PAIRED_KEYS whose choice cannot be used with another's."""
    for key, entries in _NEEDY.items():
        for need in getattr(entries[choices[key].name], "needs", ()):
            if choices[need.key].name not in need.names:
                return key, need
    return None


def can_list_relations(choices: Mapping[str, Choice]) -> bool:
    return choices["propagation"] == choices["subgraphs"] == NONE and choices["sampler"].name in TYPED_SAMPLERS


def mismatch(sampler: Choice, propagation: Choice) -> str | None:
    """Why the two cannot be used together, if they cannot."""
    if propagation.name == "none" or sampler.name == "full":
        return None
    reason = registry.PROPAGATIONS[propagation.name].samplers_refused  # type: ignore[attr-defined]
    if reason is None and hasattr(registry.SAMPLERS[sampler.name], "extractors"):
        reason = "it reads beyond each target's subgraph"
    return reason and (
        f"The propagation {propagation.name} cannot be used with the sampler {sampler.name}: {reason}. "
        "Use the sampler full, or another propagation."
    )


class Architecture(_Strict):
    """Immutable and hashable. docs/spaces.md describes every key."""

    format: int = Field(strict=True)
    layers: tuple[Layer, ...] = Field(max_length=MAX_DEPTH)
    layer_aggregator: Annotated[Choice, registered_in(registry.LAYER_AGGREGATORS)] = Choice(name="concat")
    width: Width = 64
    heads: Heads = 8
    activation: Activation = Choice(name="relu")
    dropout: Rate = 0.5
    input_dropout: Rate = 0.0
    residual: StrictBool = False
    norm: Norm = NONE
    separate_self: StrictBool = False
    directions: Directions = "incoming"
    normalise_embedding: StrictBool = False
    scaling: Annotated[Choice, registered_in(registry.SCALINGS)] = NONE
    inputs: tuple[Annotated[Choice, registered_in(registry.INPUTS)], ...] = Field((), max_length=16)
    propagation: Annotated[Choice, registered_in(registry.PROPAGATIONS)] = NONE
    heterogeneity: Annotated[Choice, registered_in(registry.HETEROGENEITIES)] = BLIND
    subgraphs: Annotated[Choice, registered_in(registry.SUBGRAPHS)] = NONE
    readout: Annotated[Choice, registered_in(registry.READOUTS)] = Choice(name="sum")
    sampler: Annotated[Choice, registered_in(registry.SAMPLERS)] = Choice(name="full")
    training: Training = Training()

    @field_validator("format")
    @classmethod
    def _known_format(cls, number: int) -> int:
        if number != FORMAT:
            raise SaneError(f"This version of sane reads format {FORMAT}, not {number}. Upgrade sane.")
        return number

    @field_validator("layers")
    @classmethod
    def _some_layer_is_read(cls, layers: tuple[Layer, ...]) -> tuple[Layer, ...]:
        if layers and not any(layer.skip for layer in layers):
            raise SaneError('No layer reaches the output. Set "skip": true on at least one.')
        return layers

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        propagation = self.propagation
        if not self.layers and (propagation == NONE or propagation.make(registry.PROPAGATIONS).copies > 1):
            raise SaneError('"layers" is empty. Add a layer; only sgc, appnp, ppnp and pprgo work without one.')
        lists_relations = any(layer.relations is not None for layer in self.layers)
        if lists_relations and not can_list_relations({key: getattr(self, key) for key in PAIRED_KEYS}):
            raise SaneError(
                'A layer\'s "relations" need the sampler full or neighbor, and neither a propagation nor subgraphs. '
                "Change those, or leave the relations out."
            )
        if reason := mismatch(self.sampler, propagation):
            raise SaneError(reason)
        if unmet := unmet_need(choices := {key: getattr(self, key) for key in PAIRED_KEYS}):
            key, need = unmet
            raise SaneError(
                f"The {key} {choices[key].name} cannot be used with the {need.key} {choices[need.key].name}: "
                f"{need.reason}. Use the {need.key} {' or '.join(need.names)}."
            )
        return self

    @field_serializer("sampler")
    def _sampler_as_object(self, sampler: Choice) -> dict[str, Any]:
        return {"name": sampler.name, **sampler.options}

    @classmethod
    def from_dict(cls, value: object, source: str = "The architecture") -> Self:
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            raise SaneError(f"{source} is not valid.\n{explain(error, KEYS)}") from None

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.from_dict(read_document(Path(path), "architecture file", json.loads), str(path))

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    def save(self, path: str | Path) -> None:
        write_json(Path(path), self.to_dict())

    def replace(self, **changes: Any) -> Self:
        """What was left unsaid stays so, for a playbook to complete."""
        return self.from_dict(self.model_dump(mode="json", exclude_none=True, exclude_unset=True) | changes)

    @property
    def is_blind(self) -> bool:
        """Whether its messages ignore the types."""
        return not self.reads_types and self.propagation.name != "sehgnn"

    @property
    def reads_types(self) -> bool:
        """Whether its layers need to know each edge's relation."""
        return self.heterogeneity != BLIND or any(layer["relations"] is not None for layer in self.live_layers())

    @property
    def typed_view(self) -> Any:
        """What its sampler is told of that: False, True, or the meta-paths that it reads in place of relations."""
        view = getattr(registry.HETEROGENEITIES[self.heterogeneity.name], "view", None)
        return view(self.heterogeneity.options) if view else self.reads_types

    def live_layers(self) -> list[dict[str, Any]]:
        """All the settings of each layer that affects the output: those up to the last one that is read.

        A propagation or a heterogeneity takes the place of their aggregators.
        """
        last = max((index for index, layer in enumerate(self.layers) if layer.skip), default=-1)
        replaced = {} if self.propagation == NONE else {"aggregator": NONE, "directions": "incoming"}
        if self.heterogeneity != BLIND:
            typed = TypedChoice(name=self.heterogeneity.name, **self.heterogeneity.options)
            replaced = {"aggregator": typed, "directions": "incoming"}
        return [
            {key: getattr(self, key, None) if value is None else value for key, value in layer}
            | replaced
            | {"is_first": not index}
            for index, layer in enumerate(self.layers[: last + 1])
        ]


KEYS = [*Architecture.model_fields, "aggregator", "skip", "relations", *Training.model_fields]
