"""A graph to predict on, read as a run's own graph was, and matched to it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sane.data.arrays import graph_of
from sane.data.dataset import Dataset
from sane.data.graph_file import table_options
from sane.data.load import load_dataset
from sane.data.pyg import arrays_of
from sane.data.tables import encode_tables
from sane.errors import SaneError
from sane.graph.graph import Features, Graph

Named = tuple[Graph, np.ndarray | None]  # a graph and its ids

_READING = (
    "nodes",
    "edges",
    "features",
    "labels",
    "id",
    "source",
    "destination",
    "weight",
    "header",
    "edges_header",
)
_SAME_LINKS = 0.5  # the share of links that must survive for equal ids to mean equal nodes


def read_new_graph(trained_on: dict[str, Any], data: object, tables: dict[str, Any], own: Named | None) -> Named:
    """`trained_on` is run.json's `data`, `tables` the arguments of `encode_tables`, and `own` the run's graph."""
    if isinstance(data, str | Path) and str(data).lower().endswith(".toml"):
        described = {key: value for key, value in table_options(data).items() if key in _READING}
        return encode_tables(trained_on["encoding"], beside=own, **described | tables)
    if data is None:
        return encode_tables(trained_on["encoding"], beside=own, **tables)
    if tables:
        raise SaneError("Both a data set and tables were given.\nGive one of them.")
    if isinstance(data, str | Path):
        data = load_dataset(data, directed=trained_on["directed"])
    if trained_on["encoding"] != (data.encoding if isinstance(data, Dataset) else {}):
        how = (
            "as tables: nodes=… and edges=…" if trained_on["encoding"] else "in the form that the model was trained on"
        )
        raise SaneError(f"This graph's columns were not encoded as the model's were.\nGive it {how}.")
    if isinstance(data, Dataset):
        graph, ids = data.problem.graph, data.ids
    else:
        graph, ids = graph_of(arrays_of(data), directed=trained_on["directed"]), None
    return _laid_out(graph, trained_on), ids


def _laid_out(graph: Graph, trained_on: dict[str, Any]) -> Graph:
    """A feature matrix lands in one block or the other by its density, which may differ from graph to graph."""
    features, (_, numbers, indicators) = graph.features, trained_on["sizes"]
    if features.width != numbers + indicators:
        raise SaneError(
            f"The model was trained on {numbers + indicators} features, but this graph has {features.width}.\n"
            "Give it a graph with the same features."
        )
    if features.numbers.shape[1] != numbers:
        dense = features.dense()
        features = Features(np.ascontiguousarray(dense[:, :numbers]), sparse.csr_array(dense[:, numbers:]))
    return Graph(features, graph.links, trained_on["directed"], graph.weighted, graph.parts)


def matching_rows(old: Graph, old_ids: np.ndarray | None, new: Graph, new_ids: np.ndarray | None) -> np.ndarray | None:
    """Each new node's row in the old graph, or -1; None if the graphs are unrelated.

    Unrelated graphs often number their nodes alike, so equal ids count only if their links agree too.
    """
    old_names, new_names = (
        np.arange(g.node_count) if ids is None else ids for g, ids in ((old, old_ids), (new, new_ids))
    )
    known = pd.Index(old_names).get_indexer(new_names)
    shared = np.flatnonzero(known >= 0)
    if not len(shared):
        return None
    before, after = old.links[known[shared]][:, known[shared]], new.links[shared][:, shared]
    agree = before.multiply(after).nnz >= _SAME_LINKS * before.nnz
    return known if agree and (before.nnz or not old.links.nnz) else None
