"""Scores and architectures in a few characters."""

import math
from itertools import groupby
from typing import Any

from sane.data.wording import counted
from sane.space.architecture import NONE, Architecture
from sane.tasks.metrics import sign_of

LINE_LENGTH = 70
_METRIC_NAMES = {
    "auc": "AUC",
    "f1_micro": "micro-F1",
    "f1_macro": "macro-F1",
    "mae": "MAE",
    "rmse": "RMSE",
    "mrr": "MRR",
}
_ROW_NAMES = {"link": "source", "alignment": "pair"}


def is_error(metric: str) -> bool:
    """Whether this metric is in the user's units, and better when lower."""
    return sign_of(metric) < 0


def metric_name(metric: str) -> str:
    return _METRIC_NAMES.get(metric, metric.replace("_", " ").replace("ndcg", "NDCG").replace("hits", "Hits"))


def row_name(result: dict[str, Any]) -> str:
    """What a score is an average over."""
    level = result.get("level", "node")
    return _ROW_NAMES.get(level, level)


def format_amount(amount: float, metric: str, beside: float) -> str:
    """A score, a spread or a gap, without a unit and as precise as the score `beside` it."""
    if not is_error(metric):
        return f"{100 * amount:.1f}"
    if not beside or not math.isfinite(beside) or not 1e-6 <= abs(beside) < 1e12:
        return f"{amount:.4g}"
    return f"{amount:,.{max(3 - math.floor(math.log10(abs(beside))), 0)}f}"


def format_score(value: float, metric: str) -> str:
    """`87.3%`, or an error to four digits in the user's units."""
    return format_amount(value, metric, value) + ("" if is_error(metric) else "%")


def format_spread(value: float, spread: float, metric: str) -> str:
    return format_score(value, metric) + (f" ± {format_amount(spread, metric, value)}" if spread else "")


def format_duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def describe(architecture: Architecture, length: int = LINE_LENGTH) -> str:
    """One line of at most `length` characters, such as `gcn×2 → sage_max · concat · width 64`."""
    layers = architecture.live_layers()
    names = [layer["aggregator"].name for layer in layers]
    runs = [(name, len(list(run))) for name, run in groupby(names)]
    steps = [name if count == 1 else f"{name}×{count}" for name, count in runs]
    ending = f" · {architecture.layer_aggregator.name} · width {architecture.width}"
    if architecture.propagation != NONE:
        steps = [f"{architecture.propagation.name} with {counted(len(layers), 'layer')}"]
    if architecture.subgraphs != NONE:
        steps[0] = f"{architecture.subgraphs.name} of {steps[0]}"
    line = " → ".join(steps) + ending
    while len(line) > length and len(steps) > 1:
        steps.pop()
        line = f"{' → '.join(steps)} → … {len(layers)} layers{ending}"
    extras = [
        *([] if architecture.sampler.name == "full" else [architecture.sampler.name]),
        *(["residual"] if architecture.residual else []),
        *([] if architecture.norm.name == "none" else [f"{architecture.norm.name} norm"]),
        *(f"+{choice.name}" for choice in architecture.inputs),
    ]
    for extra in extras:
        if len(longer := f"{line} · {extra}") <= length:
            line = longer
    return line if len(line) <= length else f"{line[: length - 1]}…"
