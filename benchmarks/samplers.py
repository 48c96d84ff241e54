"""One architecture trained with each sampler, beside training on the whole graph.

The architecture is two layers of sage_mean with every other setting at its default, and so are the samplers.
Training stops after 40 epochs without a better validation score, or 40/√steps where an epoch has several steps.
Accuracy is the mean over the seeds on the test split, with whole neighbourhoods except for shaDow. Time is one
core's for a training, set-up and validation included. Memory is the most that a training adds to the process's
resident size; on graphs this small, much of it is validation, which reads the whole graph at once.
"""

import argparse
import ctypes
import math
import re
import time
from functools import partial
from pathlib import Path
from statistics import mean, stdev

import torch
from common import ROOT, publish, remembered, table
from matplotlib.figure import Figure

from sane.data.load import load_dataset
from sane.features.member import outputs
from sane.searchers.trainer import Trainer
from sane.space.architecture import Architecture
from sane.space.registry import SAMPLERS
from sane.tasks.node import task_for
from sane.training.loop import Patience
from sane.training.machine import keep_freed_memory

GRAPHS = ("PubMed", "Photo", "Physics")
NAMES = ["full", *sorted(SAMPLERS.entries.keys() - {"full"})]
MARGINS = {"fastgcn": 3, "ladies": 3}  # points; 1 for the others
MARKERS = {"full": "*", "fastgcn": "v", "ladies": "v", "cluster": "D", "saint": "s", "shadow": "P"}


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def trained(dataset, name, seed, epochs=1000):
    problem, layers = dataset.problem, [{"aggregator": "sage_mean"}] * 2
    architecture = Architecture.from_dict({"format": 1, "layers": layers, "sampler": name})
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    resident, start = megabytes("VmRSS"), time.process_time()
    trainer = Trainer(problem, task_for(problem), torch.device("cpu"))
    training = trainer.start(architecture, seed)
    training.run(epochs, Patience(math.ceil(40 / math.sqrt(trainer.steps(architecture)))))
    spent = {"seconds": time.process_time() - start, "megabytes": megabytes("VmHWM") - resident}
    (logits,) = outputs([trainer.member(architecture, training)], problem.graph, rows=dataset.test.rows)
    test = trainer.task.measure(trainer.task.predictions(logits), dataset.test.values)
    return spent | {
        "validation": 100 * training.course.best.metric,
        "test": 100 * test,
        "epochs": training.course.epoch,
    }


def plot(means):
    figure = Figure(figsize=(12, 6.5), layout="constrained")
    grid = figure.subplots(2, len(GRAPHS), sharey="col")
    for row, (key, label) in zip(grid, (("seconds", "Seconds"), ("megabytes", "Memory (MB)")), strict=True):
        for axes, graph in zip(row, GRAPHS, strict=True):
            whole = means[graph, "full"]["test"]
            axes.axhspan(whole - 1, whole + 1, color="0.92", label="within 1 point of full")
            for index, name in enumerate(NAMES):
                style = {"marker": MARKERS.get(name.split("_")[0], "o"), "color": f"C{index}" if index else "black"}
                axes.scatter(means[graph, name][key], means[graph, name]["test"], s=60, label=name, **style)
            axes.set(title=graph, xlabel=label, ylabel="Test accuracy (%)", xlim=(0, None))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(ROOT / "results" / "samplers.png", dpi=100)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=1000, help="the most")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    means, rows, misses = {}, [], []
    for graph in GRAPHS:
        dataset = load_dataset(graph)
        for name in NAMES:
            trained(load_dataset("demo:200"), name, 0, epochs=1)  # loads the sampler's compiled code
            runs = [
                remembered(
                    "samplers", f"{graph} {name} {seed}", partial(trained, dataset, name, seed, arguments.epochs)
                )
                for seed in range(arguments.seeds)
            ]
            own = means[graph, name] = {key: mean(run[key] for run in runs) for key in runs[0]}
            gap = own["test"] - means[graph, "full"]["test"]
            misses += [f"`{name}` on {graph}"] * (gap < -MARGINS.get(name, 1))
            spread = f" ± {stdev(run['test'] for run in runs):.1f}" if len(runs) > 1 else ""
            sizes = f"{own['epochs']:.0f}", f"{own['seconds']:.1f}", f"{own['megabytes']:.0f}"
            rows.append([graph, f"`{name}`", f"{own['test']:.1f}{spread}", f"{gap:+.1f}", *sizes])
    plot(means)
    publish(
        "samplers",
        "Accuracy, time and memory with each sampler",
        __doc__,
        f"Seeds: {arguments.seeds}. More than 1 point below `full`, or 3 for the layer-wise samplers: "
        f"**{', '.join(misses) or 'none'}**.",
        "![Test accuracy against time and memory](samplers.png)",
        table(["Graph", "Sampler", "Accuracy", "Against full", "Epochs", "Seconds", "MB"], rows),
    )


if __name__ == "__main__":
    main()
