"""A short digest of everything in a data set that a command's result depends on."""

from sane.data.dataset import Dataset
from sane.runs.stored_graph import arrays_of, digest_of


def fingerprint(dataset: Dataset) -> str:
    """Run folders are recognised by it, so it must never change for the same data."""
    problem = dataset.problem
    labelled = [*dataset.labelled_parts, *filter(None, [dataset.unscored])]
    arrays = [*arrays_of(problem.graph, dataset.ids).values(), problem.test_rows]
    arrays += [part for labels in labelled for part in (labels.rows, labels.values)]
    return digest_of(arrays, repr((problem.target, problem.metric, problem.inductive, dataset.encoding)))
