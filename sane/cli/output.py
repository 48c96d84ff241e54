"""What the commands print on standard output."""

import json
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.text import Text

from sane.commands.cross_validation import CrossValidation
from sane.errors import SaneError
from sane.report.terminal import drawing, fold_scores, scores, standings
from sane.report.verdict import verdicts
from sane.report.wording import format_duration
from sane.runs.comparison import Comparison
from sane.runs.folder import CONTENTS
from sane.runs.run import Run
from sane.training.team import is_follower


def show_run(run: Run, as_json: bool) -> None:
    def parts() -> list[RenderableType]:
        answers = verdicts(run.result, run.architecture)
        lines = [Text.assemble((f"{each.question} {each.answer}. ", "bold"), each.reason) for each in answers]
        return [
            "",
            drawing(run.architecture, pools=run.result.get("level") == "graph"),
            "",
            scores(run.result),
            "",
            *lines,
        ]

    _show(run, as_json, parts, ("report.html", "architecture.json", "predictions.csv"))


def show_comparison(comparison: Comparison, as_json: bool) -> None:
    files = ("report.html", "efficiency.png", "scores.png", "curves.csv", "summary.csv")
    _show(comparison, as_json, lambda: ["", standings(comparison.result), ""], files)


def show_folds(done: CrossValidation, as_json: bool) -> None:
    if as_json:
        print(json.dumps(done.result, indent=2))
    else:
        _console().print(Group("", fold_scores(done.result), ""))
        print(
            f"Done in {format_duration(done.result['seconds'])}. The folds are in {_near(done.runs[0].folder.parent)}"
        )


def _console() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else 100)


def _near(folder: Path) -> str:
    return f"{folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder}{os.sep}"


def _show(
    done: Run | Comparison, as_json: bool, parts: Callable[[], list[RenderableType]], files: Iterable[str]
) -> None:
    if is_follower():
        return
    if as_json:
        print(json.dumps(done.result | {"folder": str(done.folder)}, indent=2))
        return
    _console().print(Group(*parts()))
    shown = ", ".join(name for name in files if (done.folder / name).exists())
    print(f"Done in {format_duration(done.result['seconds'])}. In {_near(done.folder)}: {shown}")


def show_written(path: Path, rows: int, as_json: bool, quiet: bool) -> None:
    if as_json:
        print(json.dumps({"file": str(path), "rows": rows}))
    elif not quiet:
        print(f"Wrote {rows:,} rows to {path}.")


def check_harmless(out: Path, run: Path, inputs: Iterable[object]) -> None:
    """Refuse to write over the command's own input, or over the run."""
    if out.is_dir():
        raise SaneError(f"{out} is a folder.\nGive --out the name of a file.")
    inputs = list(inputs)
    for graph_file in [each for each in inputs if str(each).lower().endswith(".toml")]:
        from sane.data.graph_file import read_description

        inputs += read_description(str(graph_file)).files
    kept = [
        *(run / name for name in CONTENTS),
        *(Path(each) for each in inputs if isinstance(each, str | Path)),
    ]
    if any(path.exists() and out.resolve().is_relative_to(path.resolve()) for path in kept):
        raise SaneError(f"{out} is part of the run or of the data, and would be overwritten.\nChoose another --out.")
