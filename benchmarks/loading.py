"""Time and peak memory of reading a large edge list with text ids. Writes results/loading.md.

python benchmarks/loading.py
"""

import multiprocessing
import os
import platform
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

EDGE_COUNTS = (1_000_000, 10_000_000)
ID_LENGTHS = (16, 36)  # a user name, and a UUID
EDGES_PER_NODE = 10
RESULT = Path(__file__).parents[1] / "results" / "loading.md"


def write_tables(folder: Path, edge_count: int, id_length: int) -> None:
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv

    generator = np.random.default_rng(0)
    node_count = edge_count // EDGES_PER_NODE
    ids = pa.array([f"u{generator.bytes(id_length).hex()}"[:id_length] for _ in range(node_count)])
    nodes = {
        "id": ids,
        "age": generator.integers(18, 90, node_count),
        "region": generator.choice(["north", "south", "east", "west"], node_count),
        "label": generator.choice(["a", "b", "c"], node_count),
    }
    edges = {end: ids.take(generator.integers(node_count, size=edge_count)) for end in ("from", "to")}
    for name, columns in (("nodes.csv", nodes), ("edges.csv", edges)):
        csv.write_csv(pa.table(columns), folder / name, csv.WriteOptions(quoting_style="none"))


def load(folder: Path) -> tuple[float, float]:
    """Seconds, imports included, and this process's peak memory in GB."""
    start = time.perf_counter()
    from sane.data.tables import from_tables

    from_tables(folder / "nodes.csv", folder / "edges.csv", target="label")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, peak / 1e9


def in_fresh_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    lines = [
        "# Loading large tables",
        "",
        "Made by `python benchmarks/loading.py`: `from_tables` on two CSV files in a fresh process, imports",
        "included. Edges join random nodes, and the node table has a number, a category and the label.",
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores.",
        "",
        "| Edges | Nodes | Characters in an id | Edge file (MB) | Seconds | Peak memory (GB) |",
        "|--:|--:|--:|--:|--:|--:|",
    ]
    for id_length in ID_LENGTHS:
        for edge_count in EDGE_COUNTS:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                in_fresh_process(write_tables, folder, edge_count, id_length)
                seconds, peak = in_fresh_process(load, folder)
                megabytes = (folder / "edges.csv").stat().st_size / 1e6
            lines.append(
                f"| {edge_count:,} | {edge_count // EDGES_PER_NODE:,} | {id_length} | {megabytes:.0f} "
                f"| {seconds:.1f} | {peak:.2f} |"
            )
            print(lines[-1])
    RESULT.parent.mkdir(exist_ok=True)
    RESULT.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
