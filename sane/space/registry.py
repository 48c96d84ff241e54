"""The one place where every choice is registered by name."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from sane.errors import SaneError, unknown_name
from sane.space.plugins import load_installed_plugins

Entry = TypeVar("Entry", bound=Callable[..., Any])


def _is_built_in(entry: Callable[..., Any]) -> bool:
    return entry.__module__.startswith("sane.")


class Registry:
    """Names for one kind of choice. An entry's keyword-only parameters are that choice's options.

    The built-in entries register themselves when `modules` are imported, which happens on first use.
    """

    def __init__(self, kind: str, *modules: str) -> None:
        self.kind = kind
        self._modules = modules
        self._entries: dict[str, Callable[..., Any]] = {}

    def register(self, name: str) -> Callable[[Entry], Entry]:
        def add(entry: Entry) -> Entry:
            earlier = self._entries.get(name) if _is_built_in(entry) else self.entries.get(name)
            if earlier is not None and _is_built_in(earlier):
                raise SaneError(f"{name!r} is a built-in {self.kind}. Register yours under another name.")
            if not name.replace("-", "_").isidentifier():
                raise SaneError(f"{name!r} cannot name a {self.kind}. Use letters, digits, - and _.")
            self._entries[name] = entry
            return entry

        return add

    @property
    def entries(self) -> dict[str, Callable[..., Any]]:
        for module in self._modules:
            import_module(module)
        return self._entries

    @property
    def plugin_entries(self) -> dict[str, Callable[..., Any]]:
        return {name: entry for name, entry in self._entries.items() if not _is_built_in(entry)}

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._entries and name not in self.entries:
            load_installed_plugins()
            if name not in self._entries:
                raise unknown_name(self.kind, name, self._entries)
        return self._entries[name]


AGGREGATORS = Registry("aggregator", "sane.nn.aggregators", "sane.nn.light", "sane.nn.graphnas")
LAYER_AGGREGATORS = Registry("layer aggregator", "sane.nn.layer_aggregators", "sane.nn.light")
ACTIVATIONS = Registry("activation", "sane.nn.pointwise")
NORMS = Registry("norm", "sane.nn.pointwise")
SAMPLERS = Registry("sampler", "sane.sampling.samplers")
PROPAGATIONS = Registry("propagation", "sane.nn.propagation")
HETEROGENEITIES = Registry("heterogeneity", "sane.nn.heterogeneity")
SUBGRAPHS = Registry("subgraph model", "sane.nn.subgraphs")
READOUTS = Registry("readout", "sane.nn.pooling")
OBJECTIVES = Registry("objective", "sane.tasks.objectives")
SCALINGS = Registry("scaling", "sane.features.scaling")
INPUTS = Registry(
    "input",
    "sane.features.inputs",
    "sane.features.structure",
    "sane.features.typed_inputs",
    "sane.features.anchors",
    "sane.features.edges",
)
_SEARCHERS = ("sane", "darts", "random_search", "bayes", "rl", "rl_shared", "evolution")
SEARCHERS = Registry("searcher", *(f"sane.searchers.{module}" for module in _SEARCHERS))

REGISTRIES = {name.lower(): each for name, each in list(globals().items()) if isinstance(each, Registry)}
PluginEntries = dict[str, dict[str, Callable[..., Any]]]


def plugin_entries() -> PluginEntries:
    """What users have registered, for another process to register too."""
    return {name: each.plugin_entries for name, each in REGISTRIES.items()}


def register_plugin_entries(plugins: PluginEntries) -> None:
    for kind, entries in plugins.items():
        for name, entry in entries.items():
            REGISTRIES[kind].register(name)(entry)


def aggregator(name: str) -> Callable[[Entry], Entry]:
    """Register an `nn.Module` class as a node aggregator, for spaces and architectures to name.

    It is built as `Class(in_channels, out_channels)`, with `heads` too if it takes that, and called as
    `module(x, adjacency)`. docs/spaces.md has an example.
    """
    return AGGREGATORS.register(name)


def searcher(name: str) -> Callable[[Entry], Entry]:
    """Register a subclass of `sane.Proposer`, or a function from a `Search` to its winning trial, as a searcher.

    docs/search.md has an example.
    """
    return SEARCHERS.register(name)
