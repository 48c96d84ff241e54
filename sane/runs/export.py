"""An architecture as a Python file that needs only torch and PyG."""

import math
from collections.abc import Mapping
from typing import Any

from sane.data.dataset import Target
from sane.errors import SaneError
from sane.features.exported import inputs_source
from sane.graph.layout import Layout
from sane.nn.graphnas import ATTENTIONS
from sane.nn.layer import has_self_term
from sane.sampling.batch import subgraph_head
from sane.space.architecture import NONE, Architecture
from sane.space.choice import Choice
from sane.space.registry import ACTIVATIONS, AGGREGATORS, LAYER_AGGREGATORS, NORMS, PROPAGATIONS, Registry
from sane.tasks.node import Task

# How the exported file builds each built-in choice.
_CONSTRUCTORS: Mapping[Registry, Mapping[str, str]] = {
    AGGREGATORS: {
        "gcn": "GCN({incoming}, {width})",
        "sage_mean": "SageMean({incoming}, {width})",
        "sage_sum": "SageSum({incoming}, {width})",
        "sage_max": "SageMax({incoming}, {width})",
        "gin": "GIN({incoming}, {width})",
        "gat": "GAT({incoming}, {width}, heads={heads})",
        "gat_sym": "GATSym({incoming}, {width}, heads={heads})",
        "gat_cos": "GATCos({incoming}, {width}, heads={heads})",
        "gat_linear": "GATLinear({incoming}, {width}, heads={heads})",
        "gat_gen_linear": "GATGenLinear({incoming}, {width}, heads={heads})",
        "geniepath": "GeniePath({incoming}, {width})",
        "mlp": "MLP({incoming}, {width}{options})",
        "lightgcn": "LightGCN({incoming}, {width})",
        "none": "NoNeighbours({incoming}, {width})",
    },
    LAYER_AGGREGATORS: {
        "concat": "Concat()",
        "unit_concat": "UnitConcat({arguments})",
        "sum": "Sum()",
        "mean": "Mean()",
        "max": "Max()",
        "attention": "LayerAttention({width})",
        "lstm": "LayerLSTM({width})",
    },
    ACTIVATIONS: {
        "relu": "nn.ReLU()",
        "leaky_relu": "nn.LeakyReLU()",
        "identity": "nn.Identity()",
        "elu": "nn.ELU()",
        "gelu": "nn.GELU()",
        "tanh": "nn.Tanh()",
        "sigmoid": "nn.Sigmoid()",
        "softplus": "nn.Softplus()",
        "relu6": "nn.ReLU6()",
    },
    NORMS: {"layer": "nn.LayerNorm({width})", "batch": "nn.BatchNorm1d({width})"},
}


def check_exportable(layout: Layout, architecture: Architecture) -> None:
    if layout.level != "node" or layout.type_count or architecture.subgraphs != NONE:
        raise SaneError(
            "Only a node task's network, without types or subgraphs, can be written as a PyG file.\n"
            "Export with --format json, and use the model through `sane predict` or sane.load."
        )


def pyg_source(
    architecture: Architecture,
    *,
    in_channels: int,
    number_channels: int,
    late_channels: int,
    target: Target,
    task: Task,
    directed: bool,
    weighted: bool,
) -> str:
    """The source of `Model`, `load`, `predict` and `CLASSES`, to be saved as UTF-8.

    `in_channels` is the width of the raw features, and `number_channels` that of all that the projection
    reads: the scaled features, the computed inputs and the indicators.
    """
    from jinja2 import Environment, PackageLoader, StrictUndefined

    if subgraph_head(architecture.sampler):
        raise SaneError(
            f"With the sampler {architecture.sampler.name}, the model predicts on a subgraph for each node, "
            "which PyG cannot extract as sane does.\nUse run.model(), or export with --format json."
        )
    layers, width = architecture.live_layers(), architecture.width
    propagation = architecture.propagation.make(PROPAGATIONS)
    if architecture.propagation.name in PROPAGATIONS.plugin_entries:
        raise _unexportable(PROPAGATIONS, architecture.propagation)
    projected = propagation.copies * (width if layers else len(target.names))
    widths = [projected, *(layer["width"] for layer in layers)]
    skips = {index: _resizer(layer["width"], width) for index, layer in enumerate(layers) if layer["skip"]}
    scaling, inputs = architecture.scaling, architecture.inputs
    environment = Environment(
        loader=PackageLoader("sane.runs", ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("export.py.jinja").render(
        architecture=architecture,
        aggregators={name for layer in layers for name in (layer["aggregator"].name, _weighting(layer["aggregator"]))},
        layers=[_arguments(layer, incoming) for layer, incoming in zip(layers, widths, strict=False)],
        skips=skips,
        projected=projected,
        propagation=propagation,
        activation=_constructor(ACTIVATIONS, architecture.activation) if propagation.copies > 1 else None,
        combine=_constructor(LAYER_AGGREGATORS, architecture.layer_aggregator, width=width),
        inputs=inputs_source(scaling, inputs).rstrip() if inputs or scaling.name != "none" else None,
        in_channels=in_channels,
        number_channels=number_channels,
        late_channels=late_channels,
        classes=[_literal(name) for name in target.names],
        task=task,
        directed=directed,
        weighted=weighted,
    )


def _arguments(layer: dict[str, Any], incoming: int) -> dict[str, str]:
    """The source of each argument of the exported `Layer`."""
    sizes = {"incoming": incoming, "width": layer["width"], "heads": layer["heads"]}
    arguments = {"incoming": _aggregator(layer["aggregator"], sizes)}
    if layer["directions"] == "both":
        arguments["outgoing"] = arguments["incoming"]
    if layer["separate_self"] and not has_self_term(layer["aggregator"]):
        arguments["own"] = f"nn.Linear({incoming}, {layer['width']}, bias=False)"
    if layer["norm"].name != "none":
        arguments["norm"] = _constructor(NORMS, layer["norm"], **sizes)
    arguments["activation"] = _constructor(ACTIVATIONS, layer["activation"])
    arguments["dropout"] = repr(layer["dropout"])
    if layer["residual"]:
        arguments["residual"] = _resizer(incoming, layer["width"])
    return arguments


def _weighting(aggregator: Choice) -> str | None:
    """The aggregator that weights a `graphnas` aggregator's messages."""
    if aggregator.name != "graphnas":
        return None
    return ATTENTIONS.get(aggregator.options.get("attention", "gat"), "unlearned")


def _aggregator(choice: Choice, sizes: dict[str, int]) -> str:
    if (name := _weighting(choice)) is None:
        return _constructor(AGGREGATORS, choice, **sizes)
    weighting = (
        f"Unlearned({sizes['incoming']}, {sizes['width']}, normalised={choice.options['attention'] == 'gcn'})"
        if name == "unlearned"
        else _constructor(AGGREGATORS, Choice(name=name), **sizes)
    )
    return f'GraphNAS({weighting}, heads={sizes["heads"]}, pool="{choice.options.get("pool", "sum")}")'


def _unexportable(registry: Registry, choice: Choice) -> SaneError:
    return SaneError(
        f"The {registry.kind} {choice.name!r} is a plugin's code, which a PyG file cannot hold.\n"
        "Export with --format json, and rebuild the model with sane.build where the plugin is loaded."
    )


def _constructor(registry: Registry, choice: Choice, **sizes: int) -> str:
    if choice.name not in _CONSTRUCTORS[registry]:
        raise _unexportable(registry, choice)
    options = "".join(f", {name}={value!r}" for name, value in choice.options.items())
    return _CONSTRUCTORS[registry][choice.name].format(options=options, arguments=options.removeprefix(", "), **sizes)


def _resizer(incoming: int, width: int) -> str:
    return "nn.Identity()" if incoming == width else f"nn.Linear({incoming}, {width}, bias=False)"


def _literal(name: object) -> str:
    return f'float("{name}")' if isinstance(name, float) and not math.isfinite(name) else repr(name)
