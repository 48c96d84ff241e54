"""The page's plots, as SVG that takes its ink from the page's colour scheme.

Titles and legends are left to the page. So no name passes through matplotlib, which would read `$x$` as a
formula and warn of every letter that its font lacks.
"""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator, SymmetricalLogLocator

from sane.report.findings import Answers
from sane.report.wording import is_error, metric_name
from sane.searchers.records import SlotHistory, Trial
from sane.tasks.metrics import sign_of
from sane.training.loop import Epoch

# Each is legible on both a light and a dark page.
COLOURS = ("#3b82f6", "#f08c1a", "#16a870", "#e5484d", "#9b6df2", "#14a8c4")
_INK, _FAINT = "#010203", "#8b93a1"  # the first stands for the page's text colour
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "font.size": 9,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.edgecolor": _FAINT,
    "axes.labelcolor": _INK,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 6),
    "grid.color": _FAINT,
    "grid.alpha": 0.25,
    "lines.linewidth": 1.4,
    "xtick.color": _INK,
    "ytick.color": _INK,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    **{f"axes.spines.{side}": False for side in ("left", "top", "right")},
}
_LARGE, _SMALL = (4.6, 2.9), (3.0, 1.9)  # inches
_MAX_POINTS = 1500
_MAX_EPOCHS = 300  # points on one line
_LEADERS = 3  # the candidates of a slot that get a colour and a name
_ORIGINS = {"standard": "standard design", "supernet": "from the supernet"}


@dataclass
class Chart:
    title: str
    legend: list[tuple[str, str]] = field(default_factory=list)  # colours and their meanings
    note: str = ""
    svg: str = ""


@contextmanager
def drawing(chart: Chart, x_label: str, size: tuple[float, float] = _LARGE) -> Iterator[Axes]:
    """Axes whose picture goes into `chart`. Margins are fixed, as a layout engine would draw it twice."""
    with matplotlib.style.context(["default", STYLE]):
        width, height = size
        figure = Figure(size)
        axes = figure.add_axes((0.56 / width, 0.42 / height, 1 - 0.72 / width, 1 - 0.58 / height))
        axes.set_xlabel(x_label, labelpad=2)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6 if size == _LARGE else 4, steps=[1, 2, 5, 10]))
        yield axes
        text = io.StringIO()
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", transparent=True, metadata=metadata)
    svg = text.getvalue()
    # The style sheet would reach the whole page, and every plot's groups have the same ids.
    svg = re.sub(r'<style.*?</style>|(?<=<g) id="[^"]*"', "", svg[svg.index("<svg") :], flags=re.DOTALL)
    chart.svg = svg.replace(_INK, "currentColor")


def _percent(share: float, position: float) -> str:
    return f"{round(100 * share, 4) + 0:g}%"


def show_scores(axis: Axis, metric: str) -> None:
    if not is_error(metric):
        axis.set_major_formatter(_percent)


def _line(axes: Axes, epochs: Sequence[int], values: Sequence[float], colour: str, alpha: float = 1) -> None:
    kept = np.unique(np.linspace(0, len(epochs) - 1, _MAX_EPOCHS).round().astype(int))
    marker = "o" if len(kept) == 1 else ""
    axes.plot(np.take(epochs, kept), np.take(values, kept), color=colour, alpha=alpha, marker=marker)


def learning_charts(curves: list[list[Epoch]], metric: str) -> list[Chart]:
    if not (curves := [curve for curve in curves if curve]):
        return []
    charts = {"loss": Chart("Training loss"), "validation": Chart(f"Validation {metric_name(metric)}")}
    for quantity, chart in charts.items():
        with drawing(chart, "epoch") as axes:
            for curve, colour in zip(curves, cycle(COLOURS)):
                values = [getattr(epoch, quantity) for epoch in curve]
                _line(axes, [epoch.number for epoch in curve], values, colour, alpha=0.85)
            if quantity == "validation":
                show_scores(axes.yaxis, metric)
    return list(charts.values())


def slot_charts(slots: list[SlotHistory]) -> list[Chart]:
    """One for each slot, except that the skips share one."""
    slots = [slot for slot in slots if slot.epochs and slot.candidates != ["off"]]
    skips = [slot for slot in slots if slot.name.startswith("skip")]
    charts = [
        _weight_chart(slot.name, slot.candidates, slot.epochs, np.transpose(slot.weights))
        for slot in slots
        if slot not in skips
    ]
    if skips:
        weights = np.array([np.transpose(slot.weights)[slot.candidates.index("on")] for slot in skips])
        names = [slot.name for slot in skips]
        charts.append(_weight_chart("skips: the weight of being on", names, skips[0].epochs, weights))
    return charts


def _weight_chart(title: str, names: list[str], epochs: list[int], weights: np.ndarray) -> Chart:
    chart, order = Chart(title), np.argsort(-weights[:, -1], kind="stable")
    with drawing(chart, "epoch", _SMALL) as axes:
        for index in order[_LEADERS:]:
            _line(axes, epochs, weights[index], _FAINT, alpha=0.35)
        for index, colour in zip(order[:_LEADERS], COLOURS, strict=False):
            _line(axes, epochs, weights[index], colour)
            chart.legend.append((colour, f"{names[index]} {weights[index, -1]:.0%}"))
        axes.yaxis.set_major_formatter(_percent)
    return chart


def trial_chart(trials: list[Trial], metric: str) -> Chart | None:
    scored = sorted((t for t in trials if t.outcome.validation is not None), key=lambda trial: trial.seconds)
    if not scored:
        return None
    chart, sign = Chart(f"Validation {metric_name(metric)} of each trial"), sign_of(metric)
    seconds, origins = np.array([t.seconds for t in scored]), np.array([t.origin for t in scored])
    goodness, hopeless = _floored(sign * np.array([trial.outcome.validation for trial in scored], dtype=float))
    if hopeless:
        chart.note = f"Far worse than the rest, and drawn at the edge: {hopeless}."
    with drawing(chart, "seconds since the search began") as axes:
        for origin, colour in zip(dict.fromkeys(origins.tolist()), cycle(COLOURS)):
            chosen = origins == origin
            axes.plot(seconds[chosen], sign * goodness[chosen], "o", color=colour, ms=4, mew=0, alpha=0.75)
            chart.legend.append((colour, _ORIGINS.get(origin, origin)))
        axes.step(seconds, sign * np.maximum.accumulate(goodness), where="post", color=_INK, linewidth=1)
        chart.legend.append(("currentColor", "best so far"))
        show_scores(axes.yaxis, metric)
    return chart


def front_charts(trials: list[Trial], metric: str) -> list[Chart]:
    """Score against each cost that was measured, with the trials that no cheaper one beats joined up."""
    scored, sign = [t for t in trials if t.outcome.validation is not None], sign_of(metric)
    if not scored:
        return []
    goodness = sign * np.array([trial.outcome.validation for trial in scored], dtype=float)
    heights = sign * _floored(goodness)[0]
    costs: dict[str, list[Any]] = {"parameters": [trial.outcome.parameters for trial in scored]}
    if any(trial.inference_seconds for trial in scored):
        costs["inference time"] = [trial.inference_seconds for trial in scored]
    charts = []
    for name, values in costs.items():
        chart, cost = Chart(f"Validation {metric_name(metric)} against {name}"), np.array(values)
        front = front_of(cost, goodness)
        with drawing(chart, name) as axes:
            axes.plot(cost, heights, "o", color=_FAINT, ms=4, mew=0, alpha=0.6)
            axes.step(cost[front], heights[front], "o-", where="post", color=COLOURS[0], ms=5, mew=0)
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if cost.max() > 10 * cost.min() else (1, 2, 3, 5, 7)))
            axes.xaxis.set_major_formatter(EngFormatter(sep="") if name == "parameters" else EngFormatter("s"))
            axes.xaxis.set_minor_locator(NullLocator())
            show_scores(axes.yaxis, metric)
        chart.legend.append((COLOURS[0], "the front: trials " + ", ".join(str(scored[each].number) for each in front)))
        charts.append(chart)
    return charts


def front_of(cost: np.ndarray, goodness: np.ndarray) -> np.ndarray:
    """The points that are better than every cheaper one, from the cheapest up."""
    order = np.lexsort((-goodness, cost))
    return order[np.diff(np.maximum.accumulate(goodness[order]), prepend=-np.inf) > 0]


def _floored(goodness: np.ndarray) -> tuple[np.ndarray, int]:
    """One hopeless trial would squeeze all the others into a line. Also counts those that were raised."""
    low = np.quantile(goodness, 0.25, method="higher")
    floor = low - 3 * (goodness.max() - low) if goodness.max() > low else -np.inf
    return goodness.clip(floor), int(np.count_nonzero(goodness < floor))


def residual_charts(answers: Answers) -> list[Chart]:
    rows = np.random.default_rng(0).permutation(len(answers.truth))[:_MAX_POINTS]
    truth, predicted = answers.truth[rows, 0], answers.decided[rows, 0]
    note = f"A random {len(rows):,} of {len(answers.truth):,} nodes." if len(rows) < len(answers.truth) else ""
    typical = float(np.median(np.abs(truth)))
    heavy = typical > 0 and np.abs(truth).max() > 50 * typical
    span = np.geomspace(1, 1 + np.ptp(predicted), 50) - 1 + predicted.min()
    panels = [
        (Chart("True value", note=note), truth, span),
        (Chart("Residual: true less predicted", note=note), truth - predicted, 0 * span),
    ]
    for chart, values, perfect in panels:
        with drawing(chart, "predicted value") as axes:
            if heavy:
                _compress(axes, 10 ** np.floor(np.log10(typical)))
            axes.plot(predicted, values, "o", color=COLOURS[0], ms=3, mew=0, alpha=0.45)
            axes.plot(span, perfect, color=_INK, linewidth=0.8)
    return [chart for chart, _, _ in panels]


def _compress(axes: Axes, linear_up_to: float) -> None:
    axes.set_xscale("symlog", linthresh=linear_up_to)
    axes.set_yscale("symlog", linthresh=linear_up_to)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(SymmetricalLogLocator(linthresh=linear_up_to, base=10))
        axis.set_major_formatter(EngFormatter(sep=""))
        axis.set_minor_locator(NullLocator())
