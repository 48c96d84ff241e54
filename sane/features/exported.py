"""The source of a torch module that computes a model's inputs without sane."""

from collections.abc import Sequence
from importlib.resources import files

from sane.errors import SaneError
from sane.features.columns import LIMIT
from sane.features.labels import FAINTEST
from sane.features.pipeline import parts_of
from sane.space.choice import Choice

# The template's method for each built-in choice.
_METHODS = {
    ("scaling", "none"): None,
    ("scaling", "standard"): "standardise",
    ("scaling", "quantile"): "quantile",
    ("scaling", "bins"): "bins",
    ("input", "degree"): "degree",
    ("input", "neighbour_statistics"): "neighbour_statistics",
    ("input", "spectral"): "table",
    ("input", "deepwalk"): "table",
    ("input", "node2vec"): "table",
    ("input", "metapath2vec"): "table",
    ("input", "labels"): "labels",
}


def inputs_source(scaling: Choice, inputs: Sequence[Choice]) -> str:
    """A class `Inputs(state)` whose `forward(x, edge_index, edge_weight)` equals `FittedInputs.apply`.

    It expects `torch`, `Tensor` and `nn` in scope.
    """
    from jinja2 import StrictUndefined, Template

    steps = []
    for part in parts_of(scaling, inputs):
        kind, name = part.key[0], part.choice.name
        if (kind, name) not in _METHODS:
            raise SaneError(
                f"The {kind} {name!r} comes from a plugin or from sane's own kernels, which a PyG file cannot hold.\n"
                "Export with --format json, or leave it out."
            )
        steps.append({"name": name, "method": _METHODS[kind, name], "prefix": part.prefix, "block": part.block})
    text = files("sane.features").joinpath("exported.py.jinja").read_text(encoding="utf-8")
    template = Template(
        text, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined
    )
    used = {step["method"] for step in steps} - {None}
    return template.render(scaling=steps[0], inputs=steps[1:], used=used, limit=LIMIT, faintest=FAINTEST)
