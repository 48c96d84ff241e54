"""What the recommendation and alignment benchmarks share."""

import tempfile
from pathlib import Path

from common import ROOT, other_data, scores_of, searched, table

from sane.report.wording import format_spread


def searched_file(name, *arguments):
    """`searched`, on one of benchmarks/graph_files."""
    text = (ROOT / "benchmarks" / "graph_files" / f"{name}.toml").read_text()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{name}.toml"
        path.write_text(text.replace('file = "', f'file = "{other_data(f"tables/{name}")}/'))
        return searched(["--dataset", str(path), *arguments])


def standings(result, others):
    """The search and its baselines, best on validation first, with the `others` among their test metrics."""
    metric, own = result["metric"], result["test"]["ensemble"]
    ranked = sorted(
        {"**searched**": result, **result["baselines"]}.items(), key=lambda row: -row[1]["validation"]["ensemble"]
    )
    rows = [
        [
            name,
            f"{100 * each['validation']['ensemble']:.1f}",
            *scores_of(each, metric),
            "" if each is result else format_spread(each["test"]["ensemble"] - own, each["test"]["gap_error"], metric),
            *(f"{100 * each['test']['metrics'][other]:.1f}" for other in others),
        ]
        for name, each in ranked
    ]
    cost = f"{result['wall']:.0f} s, {result['memory'] / 1e9:.1f} GB and {result['trials']} trials"
    header = ["", f"Validation {metric}", "Test, models", "Test, ensemble", "Gap", *others]
    return table(header, rows), f"The command took {cost}. The winner: {result['winner']}."
