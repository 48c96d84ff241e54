"""The final scoring of a ranking. Standard errors are over the sources."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sane.data.dataset import Dataset
from sane.graph.keys import distinct
from sane.runs.recommending import is_listed_unasked, listed_pairs
from sane.searchers.finals import Predictions
from sane.tasks.held_out import HeldOut, pair_matrix, ruled_out, validation_of
from sane.tasks.ranking import MOST_BALANCED
from sane.tasks.scorers import averaged, ranking_cost

_REPORTED = {
    "link": ("recall@20", "ndcg@20", "recall@10", "ndcg@10", "hits@1", "hits@10", "mrr", "auc"),
    "alignment": ("hits@1", "hits@10", "mrr", "auc"),
}
_BASELINE_WORK = {"link": 14, "alignment": 4}  # in members
MOST_CELLS = 300_000_000  # scores of one model on one split; past this, a sample of the sources stands for all


def _judges(dataset: Dataset) -> dict[str, Sequence[HeldOut]]:
    """For each split, from the sources. An alignment's test is among its own counterparts, and both ways."""
    problem, validation = dataset.problem, validation_of(dataset.problem)
    judges = {"validation": [validation]}
    if dataset.test is not None:
        wanted = pair_matrix(problem.graph, dataset.test)
        known = ruled_out(problem.graph, problem.train, problem.validation)
        if problem.graph.level == "link":
            judges["test"] = [HeldOut.of(validation.metric, wanted, known)]
        else:
            ways = (wanted, known), (wanted.T.tocsr(), known.T.tocsr())
            judges["test"] = [HeldOut.of(validation.metric, *way, np.flatnonzero(way[0].sum(0) == 0)) for way in ways]
    return {name: [each.sampled(MOST_CELLS) for each in ways] for name, ways in judges.items()}


def refit_growth(dataset: Dataset) -> float:
    """How many times the training pairs a refit has."""
    return sum(len(part.rows) for part in dataset.labelled_parts) / len(dataset.problem.train.rows)


def ranking_seconds(dataset: Dataset, width: int, members: int) -> float:
    """Counted seconds of scoring an ensemble and the baselines, and of listing every source's best candidates."""
    graph, parts = dataset.problem.graph, dataset.labelled_parts
    sources, candidates = map(len, graph.ends)
    judged = sum(min(len(distinct(part.rows)), MOST_CELLS // candidates) for part in parts[1:])
    alone, together = judged * (members + _BASELINE_WORK[graph.level]), judged
    if graph.level == "alignment":  # it is balanced, and judged both ways
        alone += int(1.5 * members * min(sources, MOST_BALANCED / candidates))
        together += judged
    together += is_listed_unasked(graph, *parts) * listed_pairs(graph, *parts) // candidates
    return ranking_cost(alone, candidates, width) + ranking_cost(together, candidates, members * width)


def _error(values: np.ndarray) -> float:
    return float(values.std() / np.sqrt(len(values)))


def _summary(ways: Sequence[HeldOut], models: list[Any], reported: Sequence[str]) -> tuple[dict[str, Any], np.ndarray]:
    """And the ensemble's score for each source."""
    (judge, *backward), ensemble = ways, models[0] if len(models) == 1 else averaged(models)
    places = {"": judge.places(ensemble)}
    if backward:
        places[" reversed"] = backward[0].places(ensemble.reversed())
    own = places[""].by_source(judge.metric)
    scores = [float(own.mean())] if len(models) == 1 else [judge.measure(model) for model in models]
    return {
        "mean": float(np.mean(scores)),
        "std": float(np.std(scores, ddof=1)) if len(scores) > 1 else 0.0,
        "scores": scores,
        "ensemble": float(own.mean()),
        "standard_error": _error(own),
        "sources": len(own),
        "metrics": {
            metric + way: float(each.by_source(metric).mean())
            for way, each in places.items()
            for metric in (judge.metric, *reported)
        },
    }, own


def ranking_scores(dataset: Dataset, winner: Predictions, baselines: Mapping[str, Predictions]) -> dict[str, Any]:
    result: dict[str, Any] = {"validation": None, "test": None}
    others = {name: result | ({"settings": each.settings} if each.settings else {}) for name, each in baselines.items()}
    reported = _REPORTED[dataset.problem.graph.level]
    for split, ways in _judges(dataset).items():
        result[split], own = _summary(ways, winner.validation, reported)
        for name, predictions in baselines.items():
            summary, theirs = _summary(ways, predictions.validation, reported)
            others[name][split] = summary | {"gap_error": _error(own - theirs)}
    return result | {"baselines": others}
