"""Graphs that arrive as arrays with numbered nodes: named sets, PyG objects and the demo."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sane.data.assemble import assemble
from sane.data.dataset import Dataset, TaskKind
from sane.data.matrices import Matrix, features_of, no_features
from sane.data.splits import Split, choose_split
from sane.data.targets import Answers, infer_kind
from sane.errors import SaneError
from sane.graph.graph import Graph, canonical_links


@dataclass(frozen=True, eq=False)
class GraphArrays:
    """The fields of a PyG `Data`, in numpy."""

    node_count: int
    x: Matrix | None
    edge_index: np.ndarray  # [2, edges]: senders, then receivers
    y: np.ndarray | None
    splits: Sequence[Split] = ()
    edge_weight: np.ndarray | None = None
    parts: np.ndarray | None = None


def dataset_of(
    name: str,
    arrays: GraphArrays,
    split: str | int | None,
    directed: bool,
    inductive: bool,
    kind: TaskKind | None,
    metric: str | None,
) -> Dataset:
    graph = graph_of(arrays, directed=directed)
    answers = answers_of(arrays.y, arrays.node_count, kind)
    chosen = choose_split(split, answers.rows, answers.strata(), arrays.splits, arrays.parts)
    return assemble(name, graph, answers, chosen, metric=metric, inductive=inductive)


def graph_of(arrays: GraphArrays, *, directed: bool = False) -> Graph:
    count, edges, weights = arrays.node_count, arrays.edge_index, arrays.edge_weight
    features = no_features(count) if arrays.x is None else features_of(arrays.x, "x")
    if len(features.numbers) != count:
        raise SaneError(f"x has {len(features.numbers):,} rows for {count:,} nodes.\nGive one row a node.")
    edges = checked_edges(edges, (count, count), "edge_index")
    if weights is not None:
        weights = checked_weights(weights, edges.shape[1])
    links = canonical_links(edges[0], edges[1], count, weights, directed=directed)
    return Graph(features, links, directed, weights is not None, arrays.parts)


def checked_edges(edges: np.ndarray, counts: tuple[int, int], name: str) -> np.ndarray:
    """`counts` are the numbers of nodes that could be sources and destinations."""
    if edges.ndim != 2 or len(edges) != 2 or (edges.size and edges.dtype.kind not in "iu"):
        raise SaneError(f"{name} holds {edges.dtype} in shape {edges.shape}.\nGive integers in shape (2, edges).")
    for ends, count in zip(edges, counts, strict=True):
        if ends.size and not 0 <= ends.min() <= ends.max() < count:
            stray = ends.min() if ends.min() < 0 else ends.max()
            raise SaneError(f"{name} names node {stray}.\nNumber the nodes from 0 to {count - 1}.")
    return edges if edges.size else edges.astype(np.int64)


def checked_weights(given: np.ndarray, edge_count: int) -> np.ndarray:
    if given.size != edge_count:
        raise SaneError(f"edge_weight has {given.size:,} values for {edge_count:,} edges.\nGive one an edge.")
    with np.errstate(over="ignore"):
        weights = given.astype(np.float32).ravel()
    wrong = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
    if len(wrong):
        raise SaneError(f"edge_weight[{wrong[0]}] is {weights[wrong[0]]}.\nWeights must be finite and not negative.")
    return weights


def with_target(arrays: GraphArrays, target: object) -> GraphArrays:
    """With only that column of y, counted from 0."""
    if target is None:
        return arrays
    if arrays.y is None or arrays.y.ndim != 2:
        raise SaneError("This data has one target, so there is none to choose.\nLeave out --target.")
    if str(target) not in map(str, range(count := arrays.y.shape[1])):
        raise SaneError(f"y has no column {target!r}.\nGive a target from 0 to {count - 1}.")
    return replace(arrays, y=arrays.y[:, int(str(target))])


def answers_of(y: np.ndarray | None, count: int, kind: TaskKind | None, noun: str = "node", name: str = "y") -> Answers:
    if y is None:
        raise SaneError(f"The graph has no y.\nSet y to each {noun}'s label, with -1 or NaN where it is unknown.")
    if y.ndim not in (1, 2) or len(y) != count or y.dtype.kind not in "biuf":
        raise SaneError(
            f"{name} holds {y.dtype} in shape {y.shape} for {count:,} {noun}s.\n"
            f"Give one number, or one row of 0s and 1s, for each {noun}."
        )
    if (np.abs(y) > np.finfo(np.float32).max).any():
        raise SaneError(f"{name} holds an infinite value.\nUse NaN where a label is unknown.")
    if y.ndim == 2 and y.shape[1] != 1:
        return _label_rows(y, kind, noun, name)
    y = y.ravel()
    known = ~np.isnan(y)
    if kind is None and y.dtype.kind != "f":
        kind = "classification"
    # One negative whole number among classes marks the unlabelled; several negative numbers are measurements.
    if kind is None and len(np.unique(y[y < 0])) > 1:
        kind = "regression"
    if (kind or infer_kind(y[known])) == "classification":
        known &= y >= 0
    return Answers(np.flatnonzero(known), y[known], (name,), kind, noun=noun)


def _label_rows(y: np.ndarray, kind: TaskKind | None, noun: str, name: str) -> Answers:
    missing = np.isnan(y) | (y < 0)
    known = ~missing.all(axis=1)
    if not np.isin(y[known], (0, 1)).all():
        other = "give one column" if noun == "edge" else "pick one column, as with target=0"
        raise SaneError(
            f"{name} has {y.shape[1]} columns, so it is multi-label, but holds values other than 0 and 1.\n"
            f"Give each labelled {noun} a full row of 0s and 1s, or {other}."
        )
    return Answers(np.flatnonzero(known), y[known], tuple(range(y.shape[1])), kind, noun=noun)
