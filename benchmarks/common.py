"""What the benchmark scripts share: resuming, and writing a table with the machine that made it."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import psutil
import torch

import sane
from sane.data.load import load_dataset
from sane.data.wording import counted
from sane.report.standings import against_leader
from sane.report.wording import describe, format_spread

ROOT = Path(__file__).parents[1]
PROGRESS = ROOT / "benchmarks" / ".progress"


def remembered(benchmark, key, measure):
    """`measure()`, or what it returned before. Delete benchmarks/.progress to measure afresh."""
    path = PROGRESS / f"{benchmark}.json"
    done = json.loads(path.read_text()) if path.exists() else {}
    if key not in done:
        done[key] = measure()
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(done))
    print(key, str(done[key])[:200], flush=True)
    return done[key]


def other_data(path):
    """A file beside the named sets' folder, $SANE_DATA."""
    return str(Path(os.environ["SANE_DATA"]).parent / path)


def graph_named(name):
    """A named set, or one of the two graphs that lie beside them."""
    if name == "ppi_relabelled":
        with patch.dict(os.environ, SANE_DATA=other_data(f"other/{name}")):
            return replace(load_dataset("ppi"), name=name)
    return load_dataset(other_data(f"other/{name}.npz") if name == "chameleon_filtered" else name)


def folder_for(benchmark, key):
    """Where a command keeps its own progress."""
    return PROGRESS / benchmark / key


def keep_picture(source, name):
    """Copy it into results/, and give the Markdown that shows it."""
    shutil.copy(source, ROOT / "results" / f"{name}.png")
    return f"![{name}]({name}.png)"


def score_cell(row, split, metric):
    return format_spread(row[split], row[f"{split}_std"], metric)


def standings_table(comparison):
    metric = comparison.result["metric"]
    rows = [
        [
            row["searcher"],
            *(score_cell(row, split, metric) for split in ("validation", "test")),
            against_leader(row, metric),
            f"{row['trials']:.0f}",
        ]
        for row in comparison.result["entries"]
    ]
    return table(["", "Validation", "Test", "Test gap", "Trials"], rows)


def searched(arguments, verb="search"):
    """The result of `sane search`, with its wall time, its peak memory over all processes, and its winner."""
    with tempfile.TemporaryDirectory() as folder:
        start, memory = time.perf_counter(), 0
        command = [sys.executable, "-m", "sane", verb, *arguments, "--out", folder, "--quiet"]
        process = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                memory = max(memory, sum(each.memory_info().rss for each in [process, *process.children()]))
            time.sleep(0.1)
        wall, run = time.perf_counter() - start, sane.load(folder)
        return run.result | {"wall": wall, "memory": memory, "winner": describe(run.architecture, 120)}


def scores_of(result, metric):
    """On the test split: single models with their spread, and the ensemble with its standard error."""
    test = result["test"]
    singles = format_spread(test["mean"], test["std"], metric)
    return singles, format_spread(test["ensemble"], test["standard_error"], metric)


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def publish(benchmark, title, docstring, *paragraphs):
    """The script's docstring, after its first line, is the method."""
    commit = subprocess.run(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, capture_output=True, text=True)
    source = (
        f"Made by `python benchmarks/{benchmark}.py` at commit {commit.stdout.strip()}, on "
        f"{counted(torch.get_num_threads(), 'core')} "
        f"({platform.machine()}, {torch.backends.cpu.get_cpu_capability()}), "
        f"with torch {version('torch')} and PyG {version('torch-geometric')}."
    )
    text = "\n\n".join([f"# {title}", source, docstring.partition("\n")[2].strip(), *paragraphs]) + "\n"
    (ROOT / "results" / f"{benchmark}.md").write_text(text, encoding="utf-8")
    print(text)
