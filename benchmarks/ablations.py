"""The SANE paper's four ablations, on PubMed.

Each row is one search of 25 s on one core, and then three trainings of its winner from new seeds:
`sane ablate NAME --dataset pubmed --budget 25s`. ± is their standard deviation. A gap is on the test split, to the
row that leads on validation; its standard error comes from the test nodes and the trainings, and a gap within two
is noise. With one search a row, the luck of the search itself is not in that error.
"""

from common import folder_for, keep_picture, publish, standings_table

import sane
from sane.commands.entries import ABLATIONS


def section(ablation):
    comparison = sane.ablate(ablation, "pubmed", budget=25, out=folder_for("ablations", ablation))
    picture = keep_picture(comparison.folder / "scores.png", f"ablation_{ablation}")
    return f"## {ablation}\n\n{standings_table(comparison)}\n\n{picture}"


if __name__ == "__main__":
    publish("ablations", "The paper's ablations", __doc__, *map(section, ABLATIONS))
