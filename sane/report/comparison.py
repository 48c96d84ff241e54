"""A comparison's pictures, and its page."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sane.report.diagram import diagram_of
from sane.report.page import render
from sane.report.plots import COLOURS, STYLE, Chart, drawing, show_scores
from sane.report.standings import Standings
from sane.report.wording import is_error, metric_name
from sane.storage.atomic import replacing

_COLOURS = (*COLOURS, "#d65db1", "#8b93a1", "#a3892a", "#7a9e1e")
_ON_PAPER = {"text.parse_math": False, "pdf.fonttype": 42, "font.size": 10}  # a name stays text, `$x$` too
_EARLY = 0.1  # of the budget; scores before this may lie off the plot, as they would squeeze the later ones


def _looks(standings: Standings) -> dict[str, tuple[str, str]]:
    pairs = cycle((colour, dashes) for dashes in ("-", "--", ":") for colour in _COLOURS)
    return dict(zip(standings.scores, pairs, strict=False))


def _curves(axes: Axes, standings: Standings, split: str) -> None:
    bands, later = standings.bands(split), list[float]()
    for (name, band), (colour, dashes) in zip(bands.items(), _looks(standings).values(), strict=True):
        axes.step(band.seconds, band.mean, dashes, where="post", color=colour, label=name, linewidth=1.8)
        low, high = band.mean - band.error, band.mean + band.error
        axes.fill_between(band.seconds, low, high, step="post", color=colour, alpha=0.13, linewidth=0)
        shown = slice(max(int(np.searchsorted(band.seconds, _EARLY * standings.budget)) - 1, 0), None)
        later += [*band.mean[shown], low[-1], high[-1]]
    ends = [band.mean[-1] for band in bands.values()]
    worst, best = (max, min) if is_error(standings.metric) else (min, max)
    # At most four times the range of the final scores, and at least a twentieth of the best.
    reach = max(4 * abs(best(later) - worst(ends)), 0.05 * abs(best(later)))
    edge = float(np.clip(worst(later), best(later) - reach, best(later) + reach))
    low, high = sorted([edge, best(later)])
    margin = 0.06 * (high - low) or 0.01
    axes.set(xlim=(0, max(band.seconds[-1] for band in bands.values())), ylim=(low - margin, high + margin))
    show_scores(axes.yaxis, standings.metric)


def _splits(standings: Standings) -> list[str]:
    return list(dict.fromkeys(["validation", standings.split]))


def _title(standings: Standings, split: str) -> str:
    model = "best so far" if split == "validation" else "of that same model"
    return f"{split.capitalize()} {metric_name(standings.metric)}, {model}"


@contextmanager
def _picture(stem: Path, size: tuple[float, float], title: str) -> Iterator[Figure]:
    with matplotlib.style.context(["default", STYLE, _ON_PAPER]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(size, layout="constrained")
        figure.suptitle(title, x=0.01, ha="left", fontweight="bold")
        yield figure
        for suffix in (".png", ".pdf"):
            with replacing(stem.with_suffix(suffix)) as scratch:
                figure.savefig(scratch, dpi=130)


def draw_efficiency(standings: Standings, title: str, stem: Path) -> None:
    splits = _splits(standings)
    with _picture(stem, (4.4 * len(splits) + 1.4, max(3.6, 0.24 * len(standings.scores))), title) as figure:
        for axes, split in zip(figure.subplots(1, len(splits), squeeze=False)[0], splits, strict=True):
            _curves(axes, standings, split)
            axes.set_title(_title(standings, split), loc="left", fontsize=10)
            axes.set_xlabel("seconds")
        figure.legend(axes.lines, list(standings.scores), loc="outside right center", frameon=False)


def draw_scores(standings: Standings, title: str, stem: Path) -> None:
    names, split = list(standings.scores), standings.split
    with _picture(stem, (6, 1.2 + 0.3 * len(names)), title) as figure:
        axes = figure.subplots()
        for row, name in enumerate(names):
            scores = standings.scores[name][split]
            axes.plot(scores["scores"], [row] * len(scores["scores"]), "o", color=COLOURS[0], ms=5, mew=0, alpha=0.45)
            axes.plot(scores["mean"], row, "|", color=COLOURS[0], ms=13, mew=2.2)
        axes.set_yticks(range(len(names)), names)
        axes.set(
            ylim=(len(names) - 0.5, -0.5), xlabel=f"{split} {metric_name(standings.metric)}: each model, and their mean"
        )
        show_scores(axes.xaxis, standings.metric)


def render_comparison(standings: Standings, result: dict[str, Any], summary: Sequence[str]) -> str:
    legend = [
        (colour, name + {"-": "", "--": " (dashed)", ":": " (dotted)"}[dashes])
        for name, (colour, dashes) in _looks(standings).items()
    ]
    charts = [Chart(_title(standings, split), legend) for split in _splits(standings)]
    for chart, split in zip(charts, _splits(standings), strict=True):
        with drawing(chart, "seconds") as axes:
            _curves(axes, standings, split)
    winners = {name: (winner, diagram_of(winner)) for name, winner in standings.winners().items()}
    return render("comparison", result, charts=charts, split=standings.split, winners=winners, summary=summary)
