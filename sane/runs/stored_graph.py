"""The encoded graph in a run folder, from which the run predicts wherever the folder is moved."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from sane.data.matrices import no_features
from sane.graph.graph import Features, Graph
from sane.storage.arrays import load_arrays, save_arrays

MAX_BYTES = 2 * 10**9  # a larger graph's features are not copied; predicting then needs the data again
_PARTS = ("data", "indices", "indptr")


def arrays_of(graph: Graph, ids: np.ndarray | None) -> dict[str, np.ndarray]:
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
        arrays["ids"] = np.frombuffer(json.dumps(ids.tolist()).encode(), dtype=np.uint8)
    return arrays


def save_graph(path: Path, graph: Graph, ids: np.ndarray | None) -> None:
    arrays = arrays_of(graph, ids)
    if sum(array.nbytes for array in arrays.values()) > MAX_BYTES:
        arrays = arrays_of(replace(graph, features=no_features(graph.node_count)), ids)
    save_arrays(path, arrays)


def load_graph(path: Path) -> tuple[Graph, np.ndarray | None]:
    arrays = load_arrays(path)
    links, indicators = (
        sparse.csr_array(tuple(arrays[f"{name}.{part}"] for part in _PARTS), shape=tuple(arrays[f"{name}.shape"]))
        for name in ("links", "indicators")
    )
    for matrix in (links, indicators):
        matrix.check_format(full_check=True)  # the kernels trust these indices
    directed, weighted = arrays["directed_weighted"].tolist()
    graph = Graph(Features(arrays["numbers"], indicators), links, directed, weighted, arrays.get("parts"))
    return graph, np.array(json.loads(arrays["ids"].tobytes()), dtype=object) if "ids" in arrays else None
