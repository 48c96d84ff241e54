"""Small tables, and comparisons, that the data tests share."""

import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sane.runs.new_graph import read_new_graph

REAL_DATA = os.environ.get("SANE_DATA")


def real(relative):
    """A path beside $SANE_DATA; the test is skipped without it."""
    if not REAL_DATA or not (path := (Path(REAL_DATA) / relative).resolve()).exists():
        pytest.skip(f"needs $SANE_DATA/{relative}")
    return path


def people(count=40):
    generator = np.random.default_rng(0)
    words = ["likes", "hiking", "maps", "reads", "old", "films", "writes", "about"]
    return pd.DataFrame(
        {
            "id": [f"n{number}" for number in range(count)],
            "age": generator.integers(18, 90, count),
            "income": generator.integers(500, 30_000, count) + 0.25,
            "city": generator.choice(["Zürich", "Paris", "Oslo"], count),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(generator.permutation(count) * 31, "D"),
            "member": generator.random(count) < 0.5,
            "bio": ["{} {}, {}".format(*generator.permutation(words)) for _ in range(count)],
            "topic": np.resize(["art", "science"], count),
        }
    )


def ring(ids):
    return pd.DataFrame({"from": list(ids), "to": np.roll(list(ids), 1)})


def saved(frame, path, **options):
    frame.to_csv(path, index=False, **options)
    return path


def assert_same_graph(one, other):
    np.testing.assert_array_equal(one.features.numbers, other.features.numbers, strict=True)
    for left, right in ((one.links, other.links), (one.features.indicators, other.features.indicators)):
        assert left.shape == right.shape
        for part in ("indptr", "indices", "data"):
            np.testing.assert_array_equal(getattr(left, part), getattr(right, part))


def assert_same(one, other):
    assert_same_graph(one.problem.graph, other.problem.graph)
    assert one.problem.target == other.problem.target
    np.testing.assert_array_equal(one.ids, other.ids)
    for left, right in zip(parts(one), parts(other), strict=True):
        np.testing.assert_array_equal(left.rows, right.rows)
        np.testing.assert_array_equal(left.values, right.values)


def parts(dataset):
    return dataset.problem.train, dataset.problem.validation, dataset.test


def labels_by_row(dataset):
    """Each labelled row's class, under its name."""
    names = dataset.problem.target.names
    return {row: names[code] for part in parts(dataset) for row, code in zip(part.rows, part.values, strict=True)}


def says(dataset, words):
    return any(words in line for line in dataset.summary)


@contextmanager
def serving(body, status=200, length=None, tls=None):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("Content-Length", str(length or len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/file"
        finally:
            server.shutdown()


def named_pairs(ids, sources, destinations):
    return set(zip(ids.take(sources).to_pylist(), ids.take(destinations).to_pylist(), strict=True))


def edges_by_id(dataset):
    """Each relation's edges, as pairs of ids."""
    schema = dataset.problem.graph.schema
    senders, receivers = schema.senders, schema.receivers
    return {
        relation.name: named_pairs(dataset.ids, senders[schema.kinds == kind], receivers[schema.kinds == kind])
        for kind, relation in enumerate(schema.relations)
    }


def pairs_by_id(dataset):
    """The training, validation and test pairs of a ranking."""
    return [named_pairs(dataset.ids, part.rows, part.values) if part else set() for part in parts(dataset)]


def graph_file(folder, text, **tables):
    for name, frame in tables.items():
        saved(frame, folder / f"{name}.csv")
    (folder / "graph.toml").write_text(text)
    return folder / "graph.toml"


def read_again(dataset, data=None, **tables):
    """As a run on the `dataset` reads new data."""
    trained_on = {"encoding": json.loads(json.dumps(dataset.encoding)), "directed": dataset.problem.graph.directed}
    return read_new_graph(trained_on, data, tables, None, None)
