"""A graph to predict on, read as a run's own graph was, and matched to it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from sane.data.arrays import GraphArrays, graph_of
from sane.data.collection import Collection, encode_collection
from sane.data.dataset import Dataset
from sane.data.edge_list import described_like
from sane.data.graph_file import read_description, table_options
from sane.data.ids import positions
from sane.data.load import is_graph_file, load_dataset, read_arrays
from sane.data.memory import Memory, TooLarge
from sane.data.pyg import arrays_of
from sane.data.table_collection import encode_collection_tables
from sane.data.tables import encode_tables
from sane.data.typed_arrays import as_typed, encode_typed_arrays
from sane.data.typed_tables import encode_typed_tables
from sane.errors import SaneError
from sane.graph.graph import Features, Graph
from sane.runs.stored_graph import StoredGraph, nodes_digest

Named = tuple[Graph, pa.Array | None]  # a graph and its ids
Earlier = tuple[Callable[[], Graph], pa.Array | None]  # its features are read only if new nodes join it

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
_FORMS = {
    "typed tables": "a graph file",
    "collection tables": "a graph file",
    "typed arrays": "a PyG graph of the same types",
    "collection": "a list or data set of PyG Data",
}
_BOTH = "Both a data set and tables were given.\nGive one of them."
_SAME_LINKS = 0.5  # the share of links that must survive for equal ids to mean equal nodes
_JUDGED_LINKS = 5_000_000  # in a larger graph, that share is taken over some of the nodes


def read_new_graph(
    trained_on: dict[str, Any], data: object, tables: dict[str, Any], own: Earlier | None, memory: Memory
) -> Named:
    """`trained_on` is run.json's `data`, `tables` the arguments of `encode_tables`, and `own` the run's graph."""
    encoding = trained_on["encoding"]
    if "form" in encoding:
        return _read_in_form(trained_on, data, tables, memory)
    if is_graph_file(data):
        described = {key: value for key, value in table_options(str(data)).items() if key in _READING}
        return encode_tables(encoding, beside=own, memory=memory, **described | tables)
    if data is None:
        return encode_tables(encoding, beside=own, memory=memory, **tables)
    if tables:
        raise SaneError(_BOTH)
    if isinstance(data, str | Path):
        data = load_dataset(data, directed=trained_on["directed"], memory=memory)
    if encoding != (data.encoding if isinstance(data, Dataset) else {}):
        how = "as tables: nodes=… and edges=…" if encoding else "in the form that the model was trained on"
        raise SaneError(f"This graph's columns were not encoded as the model's were.\nGive it {how}.")
    if isinstance(data, Dataset):
        return _laid_out(data.problem.graph, trained_on), data.ids
    if not isinstance(arrays := arrays_of(data), GraphArrays):
        raise SaneError("The model was trained on one graph without types.\nGive one PyG Data.")
    return _laid_out(graph_of(arrays, directed=trained_on["directed"]), trained_on), None


def _read_in_form(trained_on: dict[str, Any], data: object, tables: dict[str, Any], memory: Memory) -> Named:
    """A typed graph or a collection, which must come as tables if the run's did, and else as arrays."""
    encoding, form = trained_on["encoding"], trained_on["encoding"]["form"]
    if data is not None and tables:
        raise SaneError(_BOTH)
    if isinstance(data, Dataset):
        if data.encoding == encoding:
            return data.problem.graph, data.ids
    elif is_graph_file(data):
        if form in ("typed tables", "collection tables"):
            encode = encode_typed_tables if form == "typed tables" else encode_collection_tables
            return encode(encoding, read_description(str(data)), memory)
    elif data is None:
        if "edge_list" in encoding:
            return encode_typed_tables(encoding, described_like(encoding["edge_list"], **tables), memory)
    elif form in ("typed arrays", "collection"):
        _, arrays, _ = read_arrays(data, memory, "graph" if form == "collection" else encoding["level"])
        if isinstance(arrays, Collection) and form == "collection":
            return encode_collection(encoding, arrays, trained_on["directed"]), None
        if not isinstance(arrays, Collection) and form == "typed arrays":
            typed = as_typed(arrays, directed=False) if isinstance(arrays, GraphArrays) else arrays
            return encode_typed_arrays(encoding, typed, memory)
    how = "tables: edges=… and any nodes=…" if "edge_list" in encoding else _FORMS[form]
    raise SaneError(f"This graph is not in the form that the model was trained on.\nGive it as {how}.")


def with_its_features(trained_on: dict[str, Any], stored: StoredGraph, memory: Memory) -> Graph:
    """The run's own graph. Features that were too large to copy are read again."""
    if stored.graph.features.width == sum(trained_on["sizes"][1:]):
        return stored.graph
    if stored.reference is None:
        raise SaneError("The graph was too large for the run to keep its features.\nGive the data again.")
    tables = dict(stored.reference.origin)
    situation = f"The graph was too large to copy, so the run reads its features from {', '.join(tables.values())}."
    mend = "Put back what the run was made from, or give the whole graph again, edges included, from where it is now."
    try:
        graph, ids = read_new_graph(trained_on, tables.pop("data", None), tables, None, memory)
    except TooLarge:
        raise
    except SaneError as error:
        raise SaneError(f"{situation}\n{str(error).splitlines()[0]}\n{mend}") from error
    if nodes_digest(graph, ids) != stored.reference.digest:
        raise SaneError(f"{situation}\nThe nodes or their features have changed since.\n{mend}")
    return replace(stored.graph, features=graph.features)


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


def matching_rows(old: Graph, old_ids: pa.Array | None, new: Graph, new_ids: pa.Array | None) -> np.ndarray | None:
    """Each new node's row in the old graph, or -1; None if the graphs are unrelated.

    Unrelated graphs often number their nodes alike, so equal ids count only if their links agree too.
    """
    if new.level == "graph":
        return None  # its nodes have no ids
    if old_ids is not None and new_ids is not None and old.schema is not None and new.schema is not None:
        known = np.full(new.node_count, -1)
        for kind in range(len(new.schema.types)):  # an id is unique only within its type
            then, now = old.schema.nodes_of(kind), new.schema.nodes_of(kind)
            found = positions(new_ids[now.start : now.stop], old_ids[then.start : then.stop])
            known[now.start : now.stop] = np.where(found < 0, -1, then.start + found)
    elif old_ids is not None and new_ids is not None:
        known = positions(new_ids, old_ids).astype(np.int64)
    else:
        known = np.arange(new.node_count)
        known[old.node_count if old_ids is new_ids else 0 :] = -1
    shared = np.flatnonzero(known >= 0)
    if not len(shared):
        return None
    judged = shared[:: 1 + max(old.links.nnz, new.links.nnz) // _JUDGED_LINKS]
    before, after = old.links[known[judged]][:, known[shared]], new.links[judged][:, shared]
    agree = before.multiply(after).nnz >= _SAME_LINKS * before.nnz
    return known if agree and (before.nnz or not old.links.nnz) else None
