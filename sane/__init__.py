"""Find the best graph neural network for a graph.

Names are imported on first use, so that `sane --help` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sane.api import ablate, build, compare, cross_validate, load, search, train
    from sane.data.tables import from_tables
    from sane.errors import SaneError
    from sane.graph import primitives
    from sane.runs.comparison import Comparison
    from sane.runs.run import Run
    from sane.searchers.proposer import Proposer
    from sane.space.architecture import Architecture
    from sane.space.registry import aggregator, searcher

__version__ = "0.3.0"
__all__ = [
    "Architecture",
    "Comparison",
    "Proposer",
    "Run",
    "SaneError",
    "ablate",
    "aggregator",
    "build",
    "compare",
    "cross_validate",
    "from_tables",
    "load",
    "primitives",
    "search",
    "searcher",
    "train",
]

_MODULES = {
    **dict.fromkeys(("ablate", "build", "compare", "cross_validate", "load", "search", "train"), "sane.api"),
    "from_tables": "sane.data.tables",
    "SaneError": "sane.errors",
    "Run": "sane.runs.run",
    "Architecture": "sane.space.architecture",
    "Comparison": "sane.runs.comparison",
    "Proposer": "sane.searchers.proposer",
    **dict.fromkeys(("aggregator", "searcher"), "sane.space.registry"),
}


def __getattr__(name: str) -> Any:
    if name == "primitives":
        return import_module("sane.graph.primitives")
    if name not in _MODULES:
        raise AttributeError(f"module 'sane' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
