"""What a drawing of an architecture shows, in the terminal and on the page alike."""

from dataclasses import dataclass
from typing import Any

from sane.space.architecture import NONE, Architecture, Layer
from sane.space.registry import INPUTS, PROPAGATIONS

_LAYER_SETTINGS = [key for key in Layer.model_fields if key not in ("aggregator", "skip", "relations")]


@dataclass(frozen=True)
class Step:
    aggregator: str
    skip: bool
    residual: bool
    overrides: list[str]  # where this layer differs from the network, other than in its residual


@dataclass(frozen=True)
class Diagram:
    features: str
    inputs: list[str]  # computed from the graph, and read with the features
    late_inputs: list[str]  # read only after message passing
    width: int
    steps: list[Step]
    layer_aggregator: str
    settings: list[tuple[str, str]]


def diagram_of(architecture: Architecture) -> Diagram:
    """Layers after the last skip cannot affect the output, and are left out."""
    scaling, inputs = architecture.scaling, architecture.inputs
    settings = {key: getattr(architecture, key) for key in [*_LAYER_SETTINGS, "input_dropout", "sampler"]}
    propagated, precomputes = (
        f"propagated by {architecture.propagation}",
        architecture.propagation.make(PROPAGATIONS).precomputes,
    )
    # These are shown only where they are used.
    rare = {key: getattr(architecture, key) for key in ("propagation", "normalise_embedding")} | dict(
        architecture.training
    )
    rare = {key: value for key, value in rare.items() if value is not None and value is not False and value != NONE}
    return Diagram(
        features=", ".join(["features", *[f"{scaling} scaling"] * (scaling != NONE), *[propagated] * precomputes]),
        inputs=[str(choice) for choice in inputs if not choice.make(INPUTS).late],
        late_inputs=[str(choice) for choice in inputs if choice.make(INPUTS).late],
        width=architecture.width,
        steps=[_step(layer, settings) for layer in architecture.live_layers()],
        layer_aggregator=str(architecture.layer_aggregator),
        settings=[_spelled(key, value) for key, value in (settings | rare).items()],
    )


def _step(layer: dict[str, Any], settings: dict[str, Any]) -> Step:
    overrides = [
        " ".join(_spelled(key, layer[key]))
        for key in _LAYER_SETTINGS
        if layer[key] != settings[key] and key != "residual"
    ]
    return Step(str(layer["aggregator"]), layer["skip"], layer["residual"], overrides)


def _spelled(key: str, value: Any) -> tuple[str, str]:
    if isinstance(value, bool):
        value = "on" if value else "off"
    return key.replace("_", " "), f"{value:.3g}" if isinstance(value, float) else str(value)
