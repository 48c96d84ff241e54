"""The winner and its scores, for a terminal. Every string goes in as `Text`, so none is read as markup."""

from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from sane.report.diagram import Diagram, diagram_of
from sane.report.standings import against_leader
from sane.report.verdict import Contender, baseline_names, caveat, contenders, headline_split
from sane.report.wording import format_duration, format_score, format_spread, is_error, metric_name
from sane.space.architecture import Architecture

_STANDING_STYLES = {"ahead": "green", "noise": "dim", "behind": "red"}
_INDENT = " " * 4


def drawing(architecture: Architecture, *, pools: bool = False) -> RenderableType:
    """A line a layer, from the top down, with the skips on a rail to the layer aggregator."""
    diagram = diagram_of(architecture, pools=pools)
    arrow = Text(f"{_INDENT}↓", "dim")
    # No-break spaces keep each setting on one line when the list wraps.
    settings = " · ".join(f"{key} {value}".replace(" ", "\N{NO-BREAK SPACE}") for key, value in diagram.settings)
    return Group(
        Text(_INDENT + " + ".join([diagram.features, *diagram.inputs])),
        arrow,
        *_layer_lines(diagram),
        arrow,
        Text.assemble(_INDENT, "prediction", *((f" ← {name}", "dim") for name in diagram.late_inputs)),
        Text(f"\n{settings}", "dim"),
    )


def _layer_lines(diagram: Diagram) -> list[Text]:
    names = [
        Text.assemble((step.aggregator, "bold cyan"), (" + residual" if step.residual else "", "dim"), " ")
        for step in diagram.steps
    ]
    combiner = Text.assemble((diagram.layer_aggregator, "bold magenta"), " ◀")
    rail = max(name.cell_len for name in [*names, combiner]) + 2
    lines, on_rail = [], False
    for number, (step, name) in enumerate(zip(diagram.steps, names, strict=True), start=1):
        joint = ("┤" if on_rail else "╮") if step.skip else ("│" if on_rail else " ")
        wire = ("─" if step.skip else " ") * (rail - name.cell_len) + joint
        on_rail |= step.skip
        line = Text.assemble((f"{number:>2}  ", "dim"), name, (f"{wire}  {', '.join(step.overrides)}", "dim"))
        line.rstrip()
        lines.append(line)
    return [*lines, Text.assemble(_INDENT, combiner, ("─" * (rail - combiner.cell_len) + "╯", "dim"))]


def scores(result: dict[str, Any]) -> RenderableType:
    """The winner beside the baselines, on the test split if it has labels."""
    if not (rows := contenders(result)):
        return Text("No final model was trained, so there are no scores.", "dim")
    metric, split = result["metric"], headline_split(result)
    cells = [_cells(row, metric, split) for row in rows]
    headers = [header for header in cells[0] if any(row[header] for row in cells)]
    table = _table()
    for index, header in enumerate(headers):
        table.add_column(Text(header), justify="right" if index else "left", overflow="fold")
    for row in cells:
        table.add_row(*(row[header] for header in headers))
    note = "± is the standard deviation for single models, and elsewhere the standard error."
    lower = f"Lower {metric_name(metric)} is better. " if is_error(metric) else ""
    return Group(table, Text(f"{lower}{note}\n{caveat(result)}", "dim"))


def _cells(row: Contender, metric: str, split: str) -> dict[str, Text]:
    own, emphasis = row.headline, "" if row.gap else "bold"
    standing = row.gap.standing if row.gap else ""
    lead = row.gap.format(metric) + (" noise" if standing == "noise" else "") if row.gap else ""
    singles = format_spread(own["mean"], own["std"], metric) if len(own["scores"]) > 1 else ""
    return {
        f"{split} {metric_name(metric)}": Text(row.name, emphasis),
        "ensemble": Text(format_spread(own["ensemble"], own["standard_error"], metric), emphasis),
        "single models": Text(singles),
        "validation": Text(format_score(row.validation["ensemble"], metric) if split == "test" else "", "dim"),
        "winner's lead": Text(lead, _STANDING_STYLES.get(standing, "")),
    }


def fold_scores(result: dict[str, Any]) -> RenderableType:
    """A cross-validation's summary."""
    metric, table = result["metric"], _table()
    table.add_column(Text(f"test {metric_name(metric)}"))
    table.add_column(f"{len(result['folders'])} folds", justify="right")
    for key, own in result["test"].items():
        name = Text("Winner", "bold") if key == "winner" else Text(baseline_names(key)[0])
        table.add_row(name, format_spread(own["mean"], own["std"], metric))
    return Group(table, Text("± is the standard deviation between folds. Each fold has a winner of its own.", "dim"))


def _table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def standings(result: dict[str, Any]) -> RenderableType:
    """A comparison's summary."""
    metric, rows = result["metric"], result["entries"]
    splits = [split for split in ("validation", "test") if rows[0][split] is not None]
    table = _table()
    table.add_column(Text(metric_name(metric)), overflow="fold")
    for header in (*splits, "against the leader", "caught up after", "trials"):
        table.add_column(header, justify="right")
    for row in rows:
        table.add_row(
            Text(row["searcher"], "bold" if row["standing"] == "leader" else ""),
            *(format_spread(row[split], row[f"{split}_std"], metric) for split in splits),
            Text(against_leader(row, metric), _STANDING_STYLES.get(row["standing"], "")),
            "" if row["seconds_to_match"] is None else format_duration(row["seconds_to_match"]),
            f"{row['trials']:.0f}",
        )
    note = f"± is the standard deviation between models, and for a gap ({splits[-1]}) the standard error."
    failures = (Text(f"Failed, and left out: {failure}", "red") for failure in result["failures"])
    return Group(table, Text(note, "dim"), *failures)
