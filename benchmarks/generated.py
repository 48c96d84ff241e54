"""Generated graphs of any size, as the files that a user would bring: nodes.csv, edges.csv and features.npy."""

import numpy as np
import pyarrow as pa
from pyarrow import csv

from sane.storage.atomic import replacing

CLASSES, KINDS, WIDTH = 8, 4, 64  # each class has several kinds of node
EDGES_PER_NODE = 10  # each is listed both ways
COMMUNITY_SIZE, LOCAL_SHARE = 2_000, 0.7
OWN_CLASS, PARTNER_CLASS = 0.35, 0.2  # shares of the edges; the rest ignore class
CLASS_SIGNAL, KIND_SIGNAL, SPREAD_SIGNAL = 0.15, 0.25, 0.1  # against noise of spread 1
RELABELLED = 0.05
CHUNK = 200_000
PLAIN = csv.WriteOptions(quoting_style="none")


def files_of(folder, node_count):
    """The files by option name, written unless they are there."""
    files = {"nodes": folder / "nodes.csv", "edges": folder / "edges.csv", "features": folder / "features.npy"}
    if not all(path.exists() for path in files.values()):
        generator = np.random.default_rng(0)
        shares = 1 / np.sqrt(1 + np.arange(CLASSES))
        classes = generator.choice(CLASSES, node_count, p=shares / shares.sum())
        for path, write in zip(files.values(), (write_nodes, write_edges, write_features), strict=True):
            with replacing(path) as scratch:
                write(scratch, classes, generator)
    return files


def write_nodes(path, classes, generator):
    labels = np.where(generator.random(len(classes)) < RELABELLED, generator.permutation(classes), classes)
    names = pa.array([f"topic_{number}" for number in range(CLASSES)])
    csv.write_csv(pa.table({"id": np.arange(len(classes)), "label": names.take(labels)}), path, PLAIN)


def write_edges(path, classes, generator):
    """A degree-corrected block model whose blocks are a community's nodes of one class."""
    count, communities = len(classes), max(len(classes) // COMMUNITY_SIZE, 1)
    blocks = (generator.integers(communities, size=count) * CLASSES + classes).astype(np.int32)
    # A node holds tickets in proportion to its expected degree, and an edge's ends are drawn among the tickets.
    activity = np.ceil(generator.lognormal(1, 1, count)).astype(np.int64)
    by_block = np.argsort(blocks).astype(np.int32)
    tickets = np.repeat(by_block, activity[by_block])
    starts = np.r_[0, np.cumsum(np.bincount(blocks, activity, communities * CLASSES))].astype(np.int64)
    schema = pa.schema({"source": pa.int32(), "destination": pa.int32()})
    with csv.CSVWriter(path, schema, write_options=PLAIN) as writer:
        for done in range(0, EDGES_PER_NODE * count, CHUNK):
            size = min(CHUNK, EDGES_PER_NODE * count - done)
            senders = tickets[generator.integers(len(tickets), size=size)]
            community, own = np.divmod(blocks[senders], CLASSES)
            local, motive, place = generator.random((3, size))
            community = np.where(local < LOCAL_SHARE, community, generator.integers(communities, size=size))
            wanted, any_class = np.where(motive < OWN_CLASS, own, own ^ 1), motive >= OWN_CLASS + PARTNER_CLASS
            low = starts[community * CLASSES + np.where(any_class, 0, wanted)]
            high = starts[community * CLASSES + np.where(any_class, CLASSES, wanted + 1)]
            receivers = tickets[low + (place * (high - low)).astype(np.int64)]
            writer.write(pa.table([np.r_[senders, receivers], np.r_[receivers, senders]], schema))


def write_features(path, classes, generator):
    """Each class is a mixture of Gaussians, with a spread of its own in each feature."""
    fixed = np.random.default_rng(1)  # the same classes at every size
    centres = CLASS_SIGNAL * fixed.standard_normal((CLASSES, 1, WIDTH), np.float32)
    offsets = KIND_SIGNAL * fixed.standard_normal((CLASSES, KINDS, WIDTH), np.float32)
    centres = centres + offsets - offsets.mean(axis=1, keepdims=True)
    spreads = np.exp(SPREAD_SIGNAL * fixed.standard_normal((CLASSES, WIDTH), np.float32))
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (len(classes), WIDTH)}
        np.lib.format.write_array_header_1_0(file, header)
        for some in np.split(classes, range(CHUNK, len(classes), CHUNK)):
            noise = spreads[some] * generator.standard_normal((len(some), WIDTH), np.float32)
            file.write((centres[some, generator.integers(KINDS, size=len(some))] + noise).astype("<f4"))
