"""What a drawing of an architecture shows, in the terminal and on the page alike."""

from dataclasses import dataclass
from typing import Any

from sane.data.wording import listed
from sane.space.architecture import NONE, Architecture, Layer
from sane.space.registry import INPUTS, PROPAGATIONS

_LAYER_SETTINGS = [key for key in Layer.model_fields if key not in ("aggregator", "skip", "relations")]
_RARE = ("heterogeneity", "subgraphs", "propagation", "normalise_embedding")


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


def diagram_of(architecture: Architecture, *, pools: bool = False) -> Diagram:
    """Layers after the last skip cannot affect the output, and are left out. A graph task `pools`."""
    scaling, inputs = architecture.scaling, architecture.inputs
    settings = {key: getattr(architecture, key) for key in [*_LAYER_SETTINGS, "input_dropout", "sampler"]}
    propagated, precomputes = (
        f"propagated by {architecture.propagation}",
        architecture.propagation.make(PROPAGATIONS).precomputes,
    )
    # These are shown only where they are used.
    rare = {
        key: value for key in _RARE if (value := getattr(architecture, key)) != Architecture.model_fields[key].default
    }
    rare |= {"readout": architecture.readout} if pools else {}
    rare |= {key: value for key, value in architecture.training if value is not None}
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
    if (relations := layer["relations"]) is not None:
        overrides.append(f"reads {listed(relations) if relations else 'no relation'}")
    return Step(str(layer["aggregator"]), layer["skip"], layer["residual"], overrides)


def _spelled(key: str, value: Any) -> tuple[str, str]:
    if isinstance(value, bool):
        value = "on" if value else "off"
    return key.replace("_", " "), f"{value:.3g}" if isinstance(value, float) else str(value)
