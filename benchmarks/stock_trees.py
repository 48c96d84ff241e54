"""Stock LightGBM on neighbourhood statistics: the peer that needs no network."""

import lightgbm
import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD

from sane.tasks.node import task_for


def statistics_of(graph):
    own = sparse.hstack([sparse.csr_array(graph.features.numbers), graph.features.indicators], format="csr")
    x = TruncatedSVD(128, random_state=0).fit_transform(own) if own.shape[1] > 256 else own.toarray()
    links, degrees = graph.links, np.diff(graph.links.indptr)[:, None]
    sums, extremes = links @ x, np.zeros((2, *x.shape), dtype=np.float32)
    for node in np.flatnonzero(degrees):
        around = x[links.indices[links.indptr[node] : links.indptr[node + 1]]]
        extremes[:, node] = around.max(0), around.min(0)
    return sparse.hstack([own, np.hstack([degrees, sums, sums / np.maximum(degrees, 1), *extremes])], format="csr")


def lightgbm_scores(dataset):
    """On the validation and on the test split."""
    problem, task, x = dataset.problem, task_for(dataset.problem), statistics_of(dataset.problem.graph)

    def fitted(labels_of, **objective):
        train, validation = (
            lightgbm.Dataset(x[part.rows], labels_of(part)) for part in (problem.train, problem.validation)
        )
        settings = {"learning_rate": 0.05, "verbose": -1, **objective}
        return lightgbm.train(
            settings, train, 2000, [validation], callbacks=[lightgbm.early_stopping(30, verbose=False)]
        ).predict(x)

    outputs = len(problem.target.names)
    if task.kind == "regression":
        predictions = fitted(lambda part: part.values[:, 0], objective="l1")[:, None]
    elif task.kind == "multi-label":
        predictions = np.column_stack(
            [fitted(lambda part, label=label: part.values[:, label], objective="binary") for label in range(outputs)]
        )
    elif outputs == 2:
        positive = fitted(lambda part: part.values, objective="binary", metric="auc")
        predictions = np.column_stack([1 - positive, positive])
    else:
        predictions = fitted(lambda part: part.values, objective="multiclass", num_class=outputs)
    rule = task.tuned(predictions[problem.validation.rows], problem.validation.values)
    return [rule.measure(predictions[part.rows], part.values) for part in (problem.validation, dataset.test)]
