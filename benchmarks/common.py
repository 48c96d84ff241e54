"""What the benchmark scripts share: resuming, and writing a table with the machine that made it."""

import json
import platform
import subprocess
from importlib.metadata import version
from pathlib import Path

import torch

ROOT = Path(__file__).parents[1]


def remembered(benchmark, key, measure):
    """`measure()`, or what it returned before. Delete benchmarks/.progress to measure afresh."""
    path = ROOT / "benchmarks" / ".progress" / f"{benchmark}.json"
    done = json.loads(path.read_text()) if path.exists() else {}
    if key not in done:
        done[key] = measure()
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(done))
    print(key, done[key], flush=True)
    return done[key]


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def publish(benchmark, title, *paragraphs):
    commit = subprocess.run(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, capture_output=True, text=True)
    source = (
        f"Made by `python benchmarks/{benchmark}.py` at commit {commit.stdout.strip()}, on "
        f"{torch.get_num_threads()} cores ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()}), "
        f"with torch {version('torch')} and PyG {version('torch-geometric')}."
    )
    text = "\n\n".join([f"# {title}", source, *paragraphs]) + "\n"
    (ROOT / "results" / f"{benchmark}.md").write_text(text, encoding="utf-8")
    print(text)
