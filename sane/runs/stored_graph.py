"""The encoded graph in a run folder, from which the run predicts wherever the folder is moved."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from sane.data.matrices import no_features
from sane.graph.graph import Features, Graph
from sane.storage.arrays import byte_chunks, map_arrays, save_arrays

MAX_BYTES = 2 * 10**9  # a larger graph's features are not copied, but referred to
_PARTS = ("data", "indices", "indptr")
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


def arrays_of(graph: Graph, ids: pa.Array | None) -> dict[str, np.ndarray]:
    matrices = {"links": graph.links, "indicators": graph.features.indicators}
    arrays = {f"{name}.{part}": getattr(matrix, part) for name, matrix in matrices.items() for part in _PARTS}
    arrays |= {f"{name}.shape": np.array(matrix.shape) for name, matrix in matrices.items()}
    arrays |= {
        "numbers": graph.features.numbers,
        "directed_weighted": np.array([graph.directed, graph.weighted]),
    }
    if graph.parts is not None:
        arrays["parts"] = graph.parts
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
            arrays["reference"] = np.frombuffer(json.dumps(vars(reference)).encode(), np.uint8)
        arrays |= arrays_of(replace(graph, features=no_features(graph.node_count)), None)
    save_arrays(path, arrays)


def load_graph(path: Path) -> StoredGraph:
    arrays = map_arrays(path)
    links, indicators = (
        sparse.csr_array(tuple(arrays[f"{name}.{part}"] for part in _PARTS), shape=tuple(arrays[f"{name}.shape"]))
        for name in ("links", "indicators")
    )
    for matrix in (links, indicators):
        matrix.check_format(full_check=True)  # the kernels trust these indices
    directed, weighted = arrays["directed_weighted"].tolist()
    graph = Graph(Features(arrays["numbers"], indicators), links, directed, weighted, arrays.get("parts"))
    ids, reference = (json.loads(arrays[name].tobytes()) if name in arrays else None for name in ("ids", "reference"))
    return StoredGraph(graph, ids and pa.array(ids, pa.large_string()), reference and Reference(**reference))
