import io
import subprocess
import sys

from rich.console import Console

from sane.report.terminal import drawing, scores
from tests.report.examples import ARCHITECTURE, make_result


def printed(renderable):
    console = Console(file=io.StringIO(), width=80)
    console.print(renderable)
    return console.file.getvalue()


def test_the_drawing_shows_inputs_skips_residuals_and_overrides():
    assert printed(drawing(ARCHITECTURE)).splitlines()[:9] == [
        "    features, standard scaling + degree",
        "    ↓",
        " 1  gcn",
        " 2  gcn + residual ──╮",
        " 3  gat_sym          │  width 32, heads 4",
        " 4  sage_max ────────┤",
        "    concat ◀─────────╯",
        "    ↓",
        "    prediction ← labels",
    ]


def test_the_winner_is_followed_by_the_best_baseline():
    header, _, winner, best, *rest = (" ".join(line.split()) for line in printed(scores(make_result())).splitlines())
    assert header.startswith("test accuracy")
    assert winner == "Winner 88.2% ± 1.0 87.3% ± 0.4 89.1%"
    assert best == "GCN 87.4% ± 1.0 86.5% ± 0.4 88.3% +0.8 ± 1.0 noise"
    assert "optimistic" in rest[-1]


def test_missing_scores_are_explained():
    assert "no test labels" in printed(scores(make_result(tested=False)))
    assert "no scores" in printed(scores(make_result(validation=None, test=None, baselines={})))


def test_names_are_not_markup():
    assert "[red]x[/]" in printed(scores(make_result(baselines={"[red]x[/]": 0.5})))


def test_matplotlib_is_not_imported():
    code = "import sys, sane.report.terminal; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
