"""Features of edges. Networks read them as they are, so their numbers are scaled here."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from sane.data.column import Column
from sane.data.encoding import column_lines, encode_columns, fit_columns
from sane.data.matrices import incidence
from sane.data.matrix_encoding import encode_matrix, fit_matrix
from sane.data.table import Table
from sane.graph.graph import Features
from sane.graph.keys import pair_keys

Taming = list[list[float]]  # for each column: its median and spread, then the mean and deviation after asinh


def fit_edge_columns(
    table: Table, train: np.ndarray, reserved: Mapping[Column, str]
) -> tuple[dict[str, Any], Features, list[str]]:
    """An edge table's encoding, its features, and lines for the summary."""
    recipes, outcomes = fit_columns(table, train, reserved)
    features = encode_columns(table, recipes)
    taming = fit_taming(features.numbers, train)
    return (
        {"columns": {"edges": recipes}, "taming": taming},
        tamed(features, taming),
        column_lines(outcomes, "edge column"),
    )


def fit_attributes(attributes: np.ndarray, train: np.ndarray) -> dict[str, Any]:
    """The encoding of PyG's `edge_attr`."""
    recipe = fit_matrix(attributes, "edge_attr", train)
    if recipe["codes"] is None:  # only 0 and 1 may go unscaled
        recipe["indicators"] = bool(np.isin(attributes[train], (0, 1)).all())
    numbers = encode_matrix(attributes, recipe, "edge_attr", len(attributes), "edge").numbers
    return {"edge_attr": recipe, "taming": fit_taming(numbers, train)}


def encode_attributes(attributes: np.ndarray | None, encoding: Mapping[str, Any], edge_count: int) -> Features:
    recipe = encoding["edge_attr"]
    given = attributes if edge_count else np.empty((0, recipe["width"]))
    return tamed(encode_matrix(given, recipe, "edge_attr", edge_count, "edge"), encoding["taming"])


def fit_taming(numbers: np.ndarray, train: np.ndarray) -> Taming:
    taming = []
    for column in numbers.T:
        values = column[train].astype(np.float64) if len(train) else np.zeros(1)
        median = float(np.median(values))
        distances = np.abs(values - median)
        spread = float(np.median(distances[distances > 0])) if distances.any() else 1.0
        squeezed = np.arcsinh((values - median) / spread)
        taming.append([median, spread, float(squeezed.mean()), float(squeezed.std()) or 1.0])
    return taming


def tamed(features: Features, taming: Taming) -> Features:
    """asinh is linear near the median and logarithmic in the tails."""
    numbers = np.empty_like(features.numbers)
    for column, (median, spread, mean, deviation) in enumerate(taming):
        squeezed = np.arcsinh((features.numbers[:, column].astype(np.float64) - median) / spread)
        numbers[:, column] = (squeezed - mean) / deviation
    return replace(features, numbers=numbers)


def along_links(features: Features, ends: np.ndarray, links: sparse.csr_array) -> np.ndarray:
    """A row for each entry of `links`: the mean of its `listed_edges`."""
    chosen = listed_edges(ends, links)
    return (chosen @ features.dense()) / chosen.sum(axis=1)[:, None]


def listed_edges(ends: np.ndarray, links: sparse.csr_array) -> sparse.csr_array:
    """Entries of `links` × edges: those listed that way, or else those listed the other."""
    receivers = np.repeat(np.arange(links.shape[0], dtype=np.int64), np.diff(links.indptr))
    entries = np.append(pair_keys(receivers, links.indices), np.iinfo(np.int64).max)
    listed = []
    for sources, destinations in (ends, ends[::-1]):
        keys = pair_keys(destinations, sources)
        places = np.searchsorted(entries, keys)
        found = np.flatnonzero(entries[places] == keys)
        listed.append(incidence(places[found], found, (links.nnz, len(keys))))
    unlisted = sparse.diags_array((np.diff(listed[0].indptr) == 0).astype(np.float32))
    return listed[0] + unlisted @ listed[1]
