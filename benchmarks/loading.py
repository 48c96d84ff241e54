"""Time and memory of all that a command does with its data, beside training.

The graph is that of results/scale.md, with 1 million nodes, 20 million directed edges and 64 features, saved in
several forms. Each row is a fresh process on one thread. Reading is `from_tables`. The rest is the fingerprint,
storing the graph in a run folder, and writing predictions.csv. Memory is the whole process's: the peak while
reading, and what is resident after it. The estimate is the one from which a graph is refused unread; it
leaves out the libraries.

`--folder` keeps the generated graph between runs, and `--nodes` sets its size.
"""

import argparse
import multiprocessing
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
from generated import CLASSES, PLAIN, files_of
from pyarrow import csv, parquet

from sane.data.reading import Reading
from sane.data.table_sizes import table_needs
from sane.data.tables import from_tables

FORMS = (  # the ids, where the features are, and the tables' format
    ("numbers", ".npy", "csv"),
    ("UUIDs", ".npy", "csv"),
    ("numbers", "columns", "csv"),
    ("UUIDs", "columns", "parquet"),
)


def respell(files, folder, ids, features, suffix):
    nodes, edges = (csv.read_csv(files[name]) for name in ("nodes", "edges"))
    if ids == "UUIDs":
        generator = np.random.default_rng(0)
        names = pa.array([generator.bytes(18).hex() for _ in range(len(nodes))], pa.large_string())
        nodes = nodes.set_column(0, "id", names)
        edges = pa.table([names.take(end) for end in edges.columns], edges.column_names)
    if features == "columns":
        for number, values in enumerate(np.load(files["features"]).T):
            nodes = nodes.append_column(f"x{number}", pa.array(values))
    write = parquet.write_table if suffix == "parquet" else partial(csv.write_csv, write_options=PLAIN)
    for name, content in (("nodes", nodes), ("edges", edges)):
        write(content, folder / f"{name}.{suffix}")
    return folder / f"nodes.{suffix}", folder / f"edges.{suffix}", files["features"] if features == ".npy" else None


def handle(folder, nodes, edges, features):
    pa.set_cpu_count(1)
    process, resident = psutil.Process(), []

    def watch():
        while True:
            resident.append(process.memory_info().rss)
            time.sleep(0.01)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    dataset = from_tables(nodes, edges, features=features, target="label")
    result = {"reading": time.perf_counter() - start, "peak": max(resident), "after": process.memory_info().rss}
    result["estimate"] = sum(need.size for need in table_needs(nodes, edges, features, None, Reading()))
    result["files"] = sum(path.stat().st_size for path in (nodes, edges, features) if path)
    return result | {"rest": seconds_for_the_rest(dataset, folder)}


def seconds_for_the_rest(dataset, folder):
    # These import torch, which is no part of reading.
    from sane.runs.fingerprint import fingerprint
    from sane.runs.stored_graph import save_graph
    from sane.runs.tables import prediction_rows, row_names, write_rows
    from sane.tasks.node import task_for

    problem, start = dataset.problem, time.perf_counter()
    fingerprint(dataset)
    save_graph(folder / "graph.safetensors", problem.graph, dataset.ids, dataset.origin)
    predictions = np.random.default_rng(0).random((len(dataset.ids), CLASSES), np.float32)
    rows = prediction_rows(
        [predictions], task_for(problem), problem.target, row_names(problem.graph, dataset.ids, dataset.id_column)
    )
    write_rows(rows, folder / "predictions.csv")
    return time.perf_counter() - start


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(files, form):
    with tempfile.TemporaryDirectory() as name:
        return in_fresh_process(handle, Path(name), *in_fresh_process(respell, files, Path(name), *form))


def main():
    from common import PROGRESS, publish, remembered, table  # it imports torch

    parser = argparse.ArgumentParser()
    parser.add_argument("--folder", type=Path, default=PROGRESS / "scale")
    parser.add_argument("--nodes", type=int, default=1_000_000)
    given = parser.parse_args()
    files, rows = files_of(given.folder / str(given.nodes), given.nodes), []
    for form in FORMS:
        result = remembered("loading", f"{given.nodes} {form}", partial(measure, files, form))
        seconds = [f"{result[key]:.1f} s" for key in ("reading", "rest")]
        sizes = [f"{result[key] / 1e9:.2f} GB" for key in ("files", "peak", "after", "estimate")]
        rows.append([*form, sizes[0], *seconds, *sizes[1:]])
    header = ["Ids", "Features", "Tables", "Files", "Reading", "The rest", "Peak", "After", "Estimate"]
    publish("loading", "Loading large tables", __doc__, table(header, rows))


if __name__ == "__main__":
    main()
