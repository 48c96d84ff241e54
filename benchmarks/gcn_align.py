"""GCN-Align on DBP15K, Chinese to English, from structure alone.

30% of the 15,000 pairs are known. A sixth of those validate the tuned settings; then each row is trained on all
4,500, as in the published protocol. A search's baseline leaves the validating pairs out, and so scores lower. Hits
rank by L1 distance among the 10,500 test counterparts, with ties counted against the model. The authors report
Hits@1 of 42.0 and Hits@10 of 74.1 from Chinese to English. Seconds are one core's, for the last training.
"""

import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from common import ROOT, other_data, publish, remembered, table

from sane.data.dataset import joined_labels
from sane.data.load import load_dataset
from sane.rivals.catalogue import fit_rival, refitted
from sane.tasks.held_out import HeldOut, pair_matrix

PUBLISHED = {"epochs": 2000, "travel": 1.0, "margin": 3.0, "width": 200}
ALLOWANCE = 40


def dbp15k():
    text = (ROOT / "benchmarks" / "graph_files" / "dbp15k_zh_en.toml").read_text()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "dbp15k_zh_en.toml"
        path.write_text(text.replace('file = "', f'file = "{other_data("tables/dbp15k_zh_en")}/'))
        return load_dataset(str(path))


def measured(dataset, settings):
    problem = dataset.problem
    settings = settings or fit_rival("gcn_align", problem, 0, ALLOWANCE).settings
    known, start = joined_labels(problem.train, problem.validation), time.process_time()
    scorer = refitted("gcn_align", replace(problem, train=known), settings, 0)
    seconds, wanted, hits = time.process_time() - start, pair_matrix(problem.graph, dataset.test), []
    for pairs, way in ((wanted, scorer), (wanted.T.tocsr(), scorer.reversed())):
        places = HeldOut.of("hits@1", pairs, pairs, np.flatnonzero(pairs.sum(0) == 0)).places(way)
        hits += [f"{100 * places.by_source(metric).mean():.1f}" for metric in ("hits@1", "hits@10")]
    return [", ".join(f"{name} {value}" for name, value in settings.items()), *hits, f"{seconds:.0f}"]


def main():
    dataset = dbp15k()
    rows = [
        [name, *remembered("gcn_align", name, partial(measured, dataset, settings))]
        for name, settings in (("Tuned", None), ("Published schedule", PUBLISHED))
    ]
    header = ["", "Settings", "Hits@1", "Hits@10", "Hits@1, reversed", "Hits@10, reversed", "Seconds"]
    publish("gcn_align", "GCN-Align on DBP15K", __doc__, table(header, rows))


if __name__ == "__main__":
    main()
