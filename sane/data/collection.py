"""Collections of graphs that arrive as arrays, with a label a graph."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sane.data.arrays import GraphArrays, answers_of, graph_of
from sane.data.assemble import assemble
from sane.data.dataset import Dataset, TaskKind
from sane.data.edge_features import along_links, encode_attributes, fit_attributes
from sane.data.matrix_encoding import encode_matrix, fit_matrix, recipe_words
from sane.data.splits import choose_split
from sane.graph.graph import Graph


@dataclass(frozen=True, eq=False)
class Collection:
    """The graphs side by side, numbered graph by graph; `arrays.y` has a row a graph."""

    arrays: GraphArrays
    edge_attr: np.ndarray | None = None


def collection_dataset(
    name: str,
    collection: Collection,
    split: str | int | None,
    directed: bool,
    kind: TaskKind | None,
    metric: str | None,
) -> Dataset:
    arrays, attributes = collection.arrays, collection.edge_attr
    assert arrays.parts is not None
    answers = answers_of(arrays.y, int(arrays.parts[-1]) + 1, kind, "graph")
    chosen = choose_split(split, answers.rows, answers.strata())
    trains = np.isin(arrays.parts, chosen.train)
    encoding: dict[str, Any] = {"form": "collection", "x": fit_matrix(arrays.x, "x", np.flatnonzero(trains))}
    if attributes is not None:
        encoding |= fit_attributes(attributes, np.flatnonzero(trains[arrays.edge_index[0]]))
    notes = [
        f"{key}: {recipe_words(encoding[key])}" for key in ("x", "edge_attr") if encoding.get(key, {}).get("width")
    ]
    graph = encode_collection(encoding, collection, directed)
    return replace(assemble(name, graph, answers, chosen, metric=metric, notes=notes), encoding=encoding)


def encode_collection(encoding: Mapping[str, Any], collection: Collection, directed: bool) -> Graph:
    arrays = collection.arrays
    features = encode_matrix(arrays.x, encoding["x"], "x", arrays.node_count, "node")
    graph = replace(graph_of(replace(arrays, x=None), directed=directed), features=features, level="graph")
    if "edge_attr" not in encoding:
        return graph
    listed = encode_attributes(collection.edge_attr, encoding, arrays.edge_index.shape[1])
    return replace(graph, edge_features=along_links(listed, arrays.edge_index, graph.links))
