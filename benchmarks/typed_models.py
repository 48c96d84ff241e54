"""The default search on typed graphs, and each model alone under equal tuning.

Scores are test accuracy, which here equals micro-F1: the mean ± the spread of the final models, and their ensemble
± its standard error over nodes. Each is one search, on one split.

HGB's files hold true labels for half of its test nodes, and a random fifth of its training labels validate, so
these scores are comparable with published ones only roughly. Simple-HGN's are 94.5 on DBLP and 93.4 on ACM, and
SeHGNN's 95.4 and 94.0. IMDB and AIFB are the named sets; AIFB has only 36 test nodes.

The first table is a plain `sane.search`. In the second, the same searcher gets the space `typed` narrowed to one
model, and 36 s. `blind` may choose among the usual aggregators; no model may leave out relations. Short searches
favour quick models, and the searcher's standard designs were tuned on these graphs' validation labels.
"""

import time
from functools import cache, partial

from common import publish, remembered, scores_of, table
from hgb import hgb

import sane
from sane.data.load import load_dataset
from sane.report.wording import describe
from sane.space.space import load_space

GRAPHS = ("HGB DBLP", "HGB ACM", "IMDB", "AIFB")
MODELS = ("blind", "rgcn", "han", "hgt", "simple_hgn", "kgat", "sehgnn")
BUDGET = 36


@cache
def graph_of(name):
    return hgb(name.removeprefix("HGB ")) if name.startswith("HGB") else load_dataset(name)


def space_of(model):
    space = load_space("typed")
    plain, fused = space.listed("propagation")
    heterogeneity, propagation = ("blind", fused) if model == "sehgnn" else (model, plain)
    return space.listing({"heterogeneity": [heterogeneity], "propagation": [propagation], "relations": ["all"]})


def search(name, **options):
    data, start = graph_of(name), time.perf_counter()
    run = sane.search(data, quiet=True, **options)
    return run.result | {"wall": time.perf_counter() - start, "winner": describe(run.architecture, 120)}


def default_row(name):
    result = remembered("typed_models", name, partial(search, name))
    blind = scores_of(result["baselines"]["blind"], "accuracy")[0]
    return [name, *scores_of(result, "accuracy"), blind, f"{result['wall']:.0f} s", result["winner"]]


def model_cell(name, model):
    tuned = partial(search, name, space=space_of(model), budget=BUDGET, seeds=3)
    return scores_of(remembered("typed_models", f"{name} {model}", tuned), "accuracy")[0]


def main():
    searches = table(["Graph", "Test", "Ensemble", "Blind baseline", "Time", "Winner"], map(default_row, GRAPHS))
    models = table(
        ["Model", *GRAPHS[:3]], [[model, *(model_cell(name, model) for name in GRAPHS[:3])] for model in MODELS]
    )
    publish("typed_models", "Models of typed graphs", __doc__, searches, models)


if __name__ == "__main__":
    main()
