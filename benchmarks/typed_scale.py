"""Training on a typed graph of a million nodes, with neighbour sampling.

Each row is one `sane train ARCHITECTURE --dataset graph.toml --epochs 2 --seeds 1`: reading the files, training,
validating, and predicting every paper. Time is the whole command's, and memory the peak of all its processes
together. The networks have two layers of width 64, and draw 8 and then 4 edges of each relation.

The graph is generated. Half of its nodes are papers, with 32 noisy features and 8 classes, a tenth of them
labelled. The rest are authors, and one venue for every 1,000 papers; neither has features. A paper has 3 authors,
a venue and 5 references. Seven in ten of its authors and venues are of its class, and half of its references.

`--nodes` sets the size.
"""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from common import publish, remembered, scores_of, searched, table
from pyarrow import csv

CLASSES, WIDTH, SIGNAL, LABELLED = 8, 32, 0.15, 0.1
MODELS = ("rgcn", "hgt")
NODES = """
[nodes.paper]
file = "papers.csv"
features = "papers.npy"

[task]
kind = "node"
type = "paper"
target = "topic"
"""
EDGES = '\n[edges.{0}]\nfile = "{0}.csv"\nsource = "paper"\ndestination = "{1}"\n'


def write_graph(folder, node_count):
    generator, papers = np.random.default_rng(0), node_count // 2
    venues = max(papers // 1000, CLASSES)
    classes = np.arange(papers) % CLASSES
    topics = pa.array(classes, mask=generator.random(papers) >= LABELLED)
    csv.write_csv(pa.table({"id": np.arange(papers), "topic": topics}), folder / "papers.csv")
    centres = SIGNAL * generator.standard_normal((CLASSES, WIDTH), np.float32)
    np.save(folder / "papers.npy", centres[classes] + generator.standard_normal((papers, WIDTH), np.float32))
    relations = {
        "written_by": ("author", node_count - papers - venues, 3, 0.7),
        "appears_in": ("venue", venues, 1, 0.7),
        "cites": ("paper", papers, 5, 0.5),
    }
    for name, (_, count, each, faithful) in relations.items():
        sources = generator.permutation(np.repeat(np.arange(papers), each))
        destinations = np.arange(len(sources)) % count  # so that every node has an edge
        is_kept = (generator.random(len(sources)) < faithful) & (destinations < count - count % CLASSES)
        shifted = (sources + (destinations - sources) % CLASSES) % papers
        csv.write_csv(
            pa.table({"from": np.where(is_kept, shifted, sources), "to": destinations}), folder / f"{name}.csv"
        )
    (folder / "graph.toml").write_text(NODES + "".join(EDGES.format(name, each[0]) for name, each in relations.items()))


def measure(folder, node_count, model):
    if not (folder / "graph.toml").exists():
        write_graph(folder, node_count)
    architecture = {"format": 1, "layers": [{"aggregator": "gcn"}] * 2, "heterogeneity": model, "dropout": 0.0}
    architecture |= {"sampler": {"name": "neighbor", "fanout": [8, 4]}, "training": {"weight_decay": 1e-6}}
    (path := folder / "architecture.json").write_text(json.dumps(architecture))
    return searched([str(path), f"--dataset={folder / 'graph.toml'}", "--epochs=2", "--seeds=1"], "train")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--nodes", type=int, default=1_000_000)
    nodes, rows = parser.parse_args().nodes, []
    with tempfile.TemporaryDirectory() as folder:
        for model in MODELS:
            result = remembered("typed_scale", f"{nodes} {model}", partial(measure, Path(folder), nodes, model))
            cost = f"{result['wall']:.0f} s", f"{result['memory'] / 1e9:.2f} GB"
            rows.append([model, f"{nodes:,}", *cost, scores_of(result, result["metric"])[1]])
    publish("typed_scale", "A large typed graph", __doc__, table(["Model", "Nodes", "Time", "Memory", "Test"], rows))


if __name__ == "__main__":
    main()
