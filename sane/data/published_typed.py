"""The file formats of the named sets that have node types or relations."""

import csv
import gzip
import re
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from sane.data.download import RawFolder
from sane.data.matrices import Matrix
from sane.data.splits import Split
from sane.data.typed_arrays import EdgeArrays, NodeArrays, TypedArrays

MAGNN_FILES = ("adjM.npz", "labels.npy", "train_val_test_idx.npz", "features_0.npz", "features_1.npz")
AIFB_FILES = ("aifb_stripped.nt.gz", "trainingSet.tsv", "testSet.tsv")
AIFB_LABEL_RELATIONS = ("employs", "affiliation")  # they state the label


def read_dblp(folder: RawFolder) -> TypedArrays:
    return _magnn(folder, ["author", "paper", "term", "conference"])


def read_imdb(folder: RawFolder) -> TypedArrays:
    return _magnn(folder, ["movie", "director", "actor"])


def _magnn(folder: RawFolder, types: list[str]) -> TypedArrays:
    """One matrix joins all nodes, type by type. The first type has the labels, and a fourth has no features."""
    adjacency = sparse.csr_array(folder.read("adjM.npz", _matrix))
    features = [folder.read(name, _matrix) for name in sorted(folder.files) if name.startswith("features")]
    starts = [*np.cumsum([0, *(x.shape[0] for x in features)]).tolist(), adjacency.shape[0]]
    spans = {name: slice(starts[kind], starts[kind + 1]) for kind, name in enumerate(types)}
    nodes = {
        name: NodeArrays(span.stop - span.start, x)
        for (name, span), x in zip(spans.items(), [*features, None], strict=False)
    }
    labels, split = folder.read("labels.npy", np.load), folder.read("train_val_test_idx.npz", _magnn_split)
    nodes[types[0]] = NodeArrays(len(labels), features[0], labels.astype(np.int64), [split])
    blocks = {(one, "to", other): adjacency[spans[one], spans[other]] for one, other in product(types, types)}
    return TypedArrays(
        nodes, {key: EdgeArrays(np.stack(block.nonzero())) for key, block in blocks.items() if block.nnz}
    )


def _matrix(path: Path) -> Matrix:
    with path.open("rb") as stream:
        return np.load(stream) if path.suffix == ".npy" else sparse.load_npz(stream)


def _magnn_split(path: Path) -> Split:
    with path.open("rb") as stream, np.load(stream) as file:
        train, validation, test = (np.sort(file[f"{part}_idx"]).astype(np.int64) for part in ("train", "val", "test"))
    return Split(train, validation, test, "public split", random=True)


def read_aifb(folder: RawFolder) -> TypedArrays:
    """Terms, literals among them, are numbered in sorted order."""
    triples = folder.read(AIFB_FILES[0], _triples)
    terms, ends = np.unique(triples[:, [0, 2]], return_inverse=True)
    predicates, kinds = np.unique(triples[:, 1], return_inverse=True)
    short = [re.split("[#/]", predicate)[-1] for predicate in predicates]
    uses, edges = Counter(short), {}
    for kind, (name, predicate) in enumerate(zip(short, predicates, strict=True)):
        if name not in AIFB_LABEL_RELATIONS:
            unique = name if uses[name] == 1 else "_".join(re.split("[#/]", predicate)[-2:])
            edges["entity", unique, "entity"] = EdgeArrays(ends[kinds == kind].T)
    row_of = {term: row for row, term in enumerate(terms)}
    train, test = (folder.read(name, lambda path: _affiliations(path, row_of)) for name in AIFB_FILES[1:])
    y = np.full(len(terms), -1)
    y[[*train, *test]] = np.unique([*train.values(), *test.values()], return_inverse=True)[1]
    split = Split(np.array(sorted(train)), np.empty(0, np.int64), np.array(sorted(test)), "public split")
    return TypedArrays({"entity": NodeArrays(len(y), None, y, [split], pa.array(terms, pa.large_string()))}, edges)


def _triples(path: Path) -> np.ndarray:
    """N-Triples: a subject, a predicate, an object that may hold spaces, and a full stop."""
    lines = gzip.decompress(path.read_bytes()).decode().split("\n")
    rows = [line.strip().removesuffix(".").rstrip().split(" ", 2) for line in lines if line.strip()]
    return np.array([[term[1:-1] if term[0] == "<" else term for term in row] for row in rows], dtype=object)


def _affiliations(path: Path, row_of: dict[str, int]) -> dict[int, str]:
    with path.open(encoding="utf-8", newline="") as file:
        groups = {row_of[row["person"]]: row["label_affiliation"] for row in csv.DictReader(file, delimiter="\t")}
    if not groups:
        raise ValueError("it names no person")
    return groups
