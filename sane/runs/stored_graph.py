"""The encoded graph in a run folder, from which the run predicts wherever the folder is moved."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from sane.data.matrices import no_features
from sane.graph.graph import Features, Graph, Pairs
from sane.graph.schema import Relation, Schema
from sane.storage.arrays import byte_chunks, map_arrays, save_arrays

MAX_BYTES = 2 * 10**9  # a larger graph's features are not copied, but referred to
_PARTS = ("data", "indices", "indptr")
_SCHEMA_ARRAYS = ("starts", "offsets", "senders", "kinds", "weights")
_ID_CHUNK = 1 << 16


@dataclass(frozen=True)
class Reference:
    """Where features that were not copied came from, and how to know them again."""

    origin: dict[str, str]  # as `Dataset.origin`
    digest: str  # `nodes_digest`


@dataclass(frozen=True, eq=False)
class StoredGraph:
    graph: Graph
    ids: pa.Array | None
    reference: Reference | None


def _matrix_arrays(name: str, matrix: sparse.csr_array) -> dict[str, np.ndarray]:
    return {f"{name}.{part}": np.asarray(getattr(matrix, part)) for part in (*_PARTS, "shape")}


def _json_bytes(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def arrays_of(graph: Graph, ids: pa.Array | None) -> dict[str, np.ndarray]:
    arrays = _matrix_arrays("links", graph.links) | _matrix_arrays("indicators", graph.features.indicators)
    arrays |= {name: arrays.pop(name) for name in ("links.shape", "indicators.shape")}  # fingerprints read them last
    arrays |= {
        "numbers": graph.features.numbers,
        "directed_weighted": np.array([graph.directed, graph.weighted]),
    }
    if graph.parts is not None:
        arrays["parts"] = graph.parts
    if graph.edge_features is not None:
        arrays["edge_features"] = graph.edge_features
    if graph.level != "node":
        arrays["level"] = _json_bytes(graph.level)
    if (schema := graph.schema) is not None:
        arrays |= {f"schema.{name}": getattr(schema, name) for name in _SCHEMA_ARRAYS}
        arrays["schema"] = _json_bytes([schema.types, schema.number_counts, schema.featureless, schema.relations])
    if (pairs := graph.pairs) is not None:
        arrays |= {"pairs.ends": pairs.ends, "pairs.numbers": pairs.features.numbers}
        arrays |= _matrix_arrays("pairs.indicators", pairs.features.indicators)
    if ids is not None:
        arrays["ids"] = _json_list(ids)
    return arrays


def _json_list(ids: pa.Array) -> np.ndarray:
    """The bytes of `json.dumps`, without a Python string for every id at once."""
    chunks = (ids[start : start + _ID_CHUNK].to_numpy(False).tolist() for start in range(0, len(ids), _ID_CHUNK))
    return np.frombuffer(b"[%b]" % b", ".join(json.dumps(chunk)[1:-1].encode() for chunk in chunks), np.uint8)


def digest_of(arrays: Iterable[np.ndarray], text: str = "") -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(str(array.shape).encode())
        for chunk in byte_chunks(array):
            digest.update(chunk)
    digest.update(text.encode())
    return digest.hexdigest()[:16]


def nodes_digest(graph: Graph, ids: pa.Array | None) -> str:
    """Of the features and the ids."""
    return _nodes_digest(arrays_of(graph, ids))


def _nodes_digest(arrays: Mapping[str, np.ndarray]) -> str:
    return digest_of(array for name, array in arrays.items() if name.startswith(("indicators", "numbers", "ids")))


def save_graph(path: Path, graph: Graph, ids: pa.Array | None, origin: Mapping[str, str] | None = None) -> None:
    arrays = arrays_of(graph, ids)
    if sum(array.nbytes for array in arrays.values()) > MAX_BYTES:
        if origin:
            reference = Reference(dict(origin), _nodes_digest(arrays))
            arrays["reference"] = _json_bytes(vars(reference))
        arrays |= arrays_of(replace(graph, features=no_features(graph.node_count)), None)
    save_arrays(path, arrays)


def _matrix(arrays: Mapping[str, np.ndarray], name: str) -> sparse.csr_array:
    matrix = sparse.csr_array(tuple(arrays[f"{name}.{part}"] for part in _PARTS), shape=tuple(arrays[f"{name}.shape"]))
    matrix.check_format(full_check=True)  # the kernels trust these indices
    return matrix


def _schema(arrays: Mapping[str, np.ndarray], described: list[list[Any]]) -> Schema:
    types, number_counts, featureless, relations = map(tuple, described)
    starts, *edges = (arrays[f"schema.{name}"] for name in _SCHEMA_ARRAYS)
    schema = Schema(types, starts, number_counts, featureless, tuple(Relation(*each) for each in relations), *edges)
    for columns, count in ((schema.senders, schema.node_count), (schema.kinds, max(len(relations), 1))):
        sparse.csr_array((schema.weights, columns, schema.offsets), (schema.node_count, count)).check_format(True)
    return schema


def load_graph(path: Path) -> StoredGraph:
    arrays = map_arrays(path)
    ids, reference, level, schema = (
        json.loads(arrays[name].tobytes()) if name in arrays else None
        for name in ("ids", "reference", "level", "schema")
    )
    pairs = None
    if "pairs.ends" in arrays:
        pairs = Pairs(arrays["pairs.ends"], Features(arrays["pairs.numbers"], _matrix(arrays, "pairs.indicators")))
    directed, weighted = arrays["directed_weighted"].tolist()
    graph = Graph(
        Features(arrays["numbers"], _matrix(arrays, "indicators")),
        _matrix(arrays, "links"),
        directed,
        weighted,
        arrays.get("parts"),
        schema and _schema(arrays, schema),
        level or "node",
        pairs,
        arrays.get("edge_features"),
    )
    return StoredGraph(graph, ids and pa.array(ids, pa.large_string()), reference and Reference(**reference))
