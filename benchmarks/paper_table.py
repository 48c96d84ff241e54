"""The SANE paper's main table: hand-designed models and every searcher, in the paper's space.

Each cell is one search of 25 s on one core, and then three trainings of its winner from new seeds:
`sane compare --space paper --searchers hand-designed,… --budget 25s --seeds 1 --finals 3`. A hand-designed model
has its aggregator and skips fixed, and spends the same time on 2 or 3 layers and the settings, by TPE. Cells give
the mean test score ± the standard deviation of the three. **Bold** leads its column on validation. ↓ and ↑ mark a
test score more than two standard errors below or above that one's; the rest are within noise of it.

The PPI here has labels recomputed from another annotation release, so its scores cannot be compared with published
ones. 25 s also trains only three or four narrow networks on it: that column ranks quick starts, not finished models.
"""

import io

from common import folder_for, graph_named, publish, score_cell, table
from rich.console import Console

import sane
from sane.commands.entries import BUILT_IN
from sane.report.terminal import drawing

GRAPHS = ("cora", "citeseer", "pubmed", "ppi_relabelled")
MARKS = {"leader": "**{}**", "noise": "{}", "behind": "{} ↓", "ahead": "{} ↑"}


def compared(graph):
    return sane.compare(
        graph_named(graph),
        searchers=["hand-designed", *BUILT_IN],
        space="paper",
        budget=25,
        seeds=1,
        finals=3,
        out=folder_for("paper_table", graph),
    )


def drawn(graph, comparison):
    console = Console(file=io.StringIO(), width=100)
    for name in ("darts", "sane"):
        console.print(f"\n{graph}, by {name}\n", drawing(comparison.winners[name]), sep="\n")
    return console.file.getvalue()


def main():
    comparisons = {graph: compared(graph) for graph in GRAPHS}
    columns = [
        [
            MARKS[row["standing"]].format(score_cell(row, "test", each.result["metric"]))
            for row in each.result["entries"]
        ]
        for each in comparisons.values()
    ]
    names = [f"`{row['searcher']}`" for row in comparisons[GRAPHS[0]].result["entries"]]
    drawings = "".join(drawn(*pair) for pair in comparisons.items()).strip()
    publish(
        "paper_table",
        "Hand-designed models and searchers",
        __doc__,
        table(["", *GRAPHS], zip(names, *columns, strict=True)),
        "## The winners",
        f"```text\n{drawings}\n```",
    )


if __name__ == "__main__":
    main()
