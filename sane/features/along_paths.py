"""SeHGNN's inputs: features and training labels, averaged along each meta-path that ends at the predicted type."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sane.features.block import State
from sane.features.labels import FAINTEST
from sane.features.linear import one_blas_thread
from sane.features.neighbours import transitions
from sane.features.reduction import fit_reduction
from sane.graph.graph import Features, Graph
from sane.graph.meta_paths import Step, source_of
from sane.nn.propagation import SeHGNN

_FOLDS = 10
_SAMPLE_ROWS = 10_000
_ROUNDING = 1e-4  # the relative error of a hub's mean


class Known(NamedTuple):
    """Training labels, as `encode_labels` gives them."""

    rows: np.ndarray
    values: np.ndarray


def paths_cost(settings: SeHGNN, graph: Graph) -> tuple[float, float]:
    """Rough one-core seconds, and bytes at the peak. The rows of other types are never written, so take no memory."""
    if graph.schema is None:
        return 0.0, 0.0
    of_features, of_labels = settings.meta_paths(graph.schema.relations, labels=True)
    sizes, width = np.bincount(graph.schema.kinds, minlength=len(graph.schema.relations)), settings.components
    edges = [sum(int(sizes[list(step)].sum()) for path in paths for step in path) for paths in (of_features, of_labels)]
    cells = graph.row_count * width * (len(of_features) + len(of_labels))
    reducing = 4e-9 * width * (graph.features.indicators.nnz + width * min(graph.features.width, 2 * _SAMPLE_ROWS))
    seconds = 3e-10 * width * edges[0] + 5e-9 * _FOLDS * edges[1] + 5e-9 * cells + reducing
    return seconds, 8 * cells + 12 * graph.node_count * width + 16 * len(graph.schema.kinds)


class _Paths:
    def __init__(self, graph: Graph) -> None:
        assert graph.schema is not None
        self.schema = schema = graph.schema

        @cache
        def mean(step: Step) -> sparse.csr_array:
            as_one = replace(schema, kinds=np.where(np.isin(schema.kinds, step), step[0], schema.kinds))
            return transitions(as_one.block(step[0])).astype(np.float32)

        self._mean = mean

    def along(self, path: Sequence[Step], x: np.ndarray) -> np.ndarray:
        for step in reversed(path):
            x = self._mean(step) @ x
        return x

    def labels_along(self, path: Sequence[Step], known: Known) -> np.ndarray:
        """The mean label. A labelled node reads none from its own fold, which removes the product's diagonal too:
        that alone could not be computed in linear time.
        """
        folds = np.full(len(self.schema.nodes_of(0)), -1)
        folds[known.rows] = np.random.default_rng(0).permutation(len(known.rows)) % _FOLDS
        seeds = np.zeros((len(folds), known.values.shape[1] + 1), np.float32)
        seeds[known.rows] = np.column_stack([known.values, np.ones(len(known.rows))])
        totals = np.zeros_like(seeds)
        for fold in range(_FOLDS):
            inside = (folds == fold)[:, None]
            totals += self.along(path, seeds * inside) * ~inside
        return totals[:, :-1] / (totals[:, -1:] + FAINTEST)


def _own_features(graph: Graph, features: Features, node_type: int) -> Features:
    assert graph.schema is not None
    nodes = graph.schema.nodes_of(node_type)
    return Features(features.numbers[nodes.start : nodes.stop], features.indicators[nodes.start : nodes.stop])


def _fit_axes(graph: Graph, features: Features, node_type: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns that a type uses, and their principal axes. Ids have none, so there they are the neighbours'."""
    schema, own = graph.schema, _own_features(graph, features, node_type)
    assert schema is not None
    rows = slice(None, None, 1 + len(own.numbers) // _SAMPLE_ROWS)
    if schema.featureless[node_type]:
        nodes = schema.nodes_of(node_type)
        links = graph.links[:, nodes.start : nodes.stop]
        linked = np.flatnonzero(np.diff(links.indptr))
        links = links[linked[:: 1 + len(linked) // _SAMPLE_ROWS]]
        numbers, indicators = links @ own.numbers, links @ own.indicators
    else:
        numbers, indicators = own.numbers[rows], own.indicators[rows]
    sample = sparse.hstack([sparse.csr_array(numbers), indicators], format="csr", dtype=np.float32)
    columns = np.unique(sample.indices)
    used = Features(np.empty((sample.shape[0], 0), np.float32), sample[:, columns])
    axes = fit_reduction(used, np.arange(sample.shape[0]), width).get("indicator_axes")
    return columns, np.eye(len(columns), dtype=np.float32) if axes is None else axes.astype(np.float32, order="C")


def _codes(own: Features, columns: np.ndarray, axes: np.ndarray) -> np.ndarray:
    dense = own.numbers.shape[1]
    split = np.searchsorted(columns, dense)
    with one_blas_thread():
        of_numbers = own.numbers[:, columns[:split]] @ axes[:split]
    return of_numbers + own.indicators[:, columns[split:] - dense] @ axes[split:]


def _fit_standard(block: np.ndarray, width: int) -> np.ndarray:
    """Each column's mean, then one scale. A path that is constant here becomes 0 on any graph: it is never learned."""
    varies = (np.ptp(block, axis=0) > _ROUNDING * np.abs(mean := block.mean(0))).any()
    return np.r_[mean, np.sqrt(block.var(0).sum() / width) + 1e-6 if varies else np.inf].astype(np.float32)


def along_paths(settings: SeHGNN, graph: Graph, features: Features, known: Known | None, state: State) -> Features:
    """`components` columns for each path, zero for nodes of other types. What `state` lacks is fitted and added."""
    paths, width = _Paths(graph), settings.components
    relations = paths.schema.relations
    of_features, of_labels = settings.meta_paths(relations, labels=known is not None)

    @cache
    def codes(node_type: int) -> np.ndarray:
        keys = f"paths_columns{node_type}", f"paths_axes{node_type}"
        if keys[0] not in state:
            state.update(zip(keys, _fit_axes(graph, features, node_type, width), strict=True))
        return _codes(_own_features(graph, features, node_type), *(state[key] for key in keys))

    if known is not None and (classes := known.values.shape[1]) > width:
        mixing = np.random.default_rng(0).standard_normal((classes, width), np.float32)
        known = Known(known.rows, known.values @ mixing)
    out = np.zeros((graph.node_count, len(of_features) + len(of_labels), width), np.float32)
    for index, path in enumerate(of_features):
        block, key = paths.along(path, codes(source_of(relations, path))), f"paths_standard{index}"
        if key not in state:
            state[key] = _fit_standard(block, width)
        out[: len(block), index, : block.shape[1]] = (block - state[key][:-1]) / state[key][-1]
    for index, path in enumerate(of_labels, len(of_features)):
        assert known is not None
        block = paths.labels_along(path, known)
        out[: len(block), index, : block.shape[1]] = block * np.sqrt(width)  # as long as a row of features
    return Features(out.reshape(graph.node_count, -1), features.indicators[:, :0])
