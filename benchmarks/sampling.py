"""Sampling, and training on samples, beside PyG with pyg-lib and torch-sparse.

Those have no wheels on PyPI, so the script takes the Python of another environment, which
`micromamba create -p DIR -c conda-forge pytorch_geometric pyg-lib pytorch_sparse "pytorch=*=cpu*"` makes.
Both sides get the same graph, settings and allocator settings, and one thread. Times are medians of CPU time.

*Sampling* is a batch's nodes and renumbered links, without features: the peer's compiled operator alone, or
ClusterLoader on a graph without features. Both sides look up GraphSAINT's corrections. PyG's node and edge samplers
draw far more random numbers than their budget, so they get sane's draws, in torch, before torch-sparse induces.

*Training* is all that an epoch does for a batch: sampling, gathering 64 features, and a step of three layers of
width 64 with dropout 0.5 and concatenation. PyG gets fused Adam, layers trimmed to the nodes that matter where its
loader allows that, and the faster of edge lists and SparseTensor. Partitioning and counting are not timed,
nor are the first steps, in which the heap grows.

The generated graph has communities and heavy-tailed degrees. Physics lends its links, with random features.
"""

import argparse
import json
import os
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from common import publish, remembered, table
from sampling_timer import SETTINGS, endless, seconds_each
from scipy import sparse

from sane.data.dataset import Labels, Problem, Target
from sane.data.load import load_dataset
from sane.graph.graph import Features, Graph, canonical_links
from sane.searchers.trainer import Trainer
from sane.space.architecture import Architecture
from sane.tasks.node import task_for
from sane.training.machine import keep_freed_memory

AGGREGATORS = ("sage_mean", "gat")
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": 256 << 20, "MALLOC_TRIM_THRESHOLD_": 512 << 20, "MALLOC_TOP_PAD_": 64 << 20}


def generated(nodes):
    """Ten edges a node, of which 70% stay within a community of 500. Ids say nothing of either."""
    rng = np.random.default_rng(0)
    senders, receivers = rng.integers(nodes, size=10 * nodes), (nodes * rng.random(10 * nodes) ** 2).astype(int)
    communities = nodes // 500
    within = rng.random(len(senders)) < 0.7
    receivers[within] = (receivers - receivers % communities + senders % communities)[within] % nodes
    ids = rng.permutation(nodes)
    return canonical_links(ids[senders], ids[receivers], nodes)


def trainer_on(links):
    rng, nodes = np.random.default_rng(0), links.shape[0]
    features = Features(rng.standard_normal((nodes, 64), np.float32), sparse.csr_array((nodes, 0), dtype=np.float32))
    labels, is_trained = Labels(np.arange(nodes), rng.integers(8, size=nodes)), rng.random(nodes) < 0.6
    target = Target("classification", tuple(range(8)))
    problem = Problem(Graph(features, links), target, labels.take(is_trained), labels.take(~is_trained), np.arange(0))
    return Trainer(problem, task_for(problem), torch.device("cpu"))


def ours(trainer, name):
    times = {}
    for aggregator in AGGREGATORS:
        layers, choice = [{"aggregator": aggregator}] * 3, {"name": name, **SETTINGS[name]}
        training = trainer.start(Architecture.from_dict({"format": 1, "layers": layers, "sampler": choice}), 0)
        times[aggregator] = seconds_each(map(training.step, endless(partial(training.batches, training.train))))
    sampler, rng = training.train.sampler, np.random.default_rng(0)
    plans = enumerate(endless(partial(sampler.plan, rng, None)))
    return times | {"sampling": seconds_each(sampler.draw(chosen, 3, seed) for seed, chosen in plans)}


def theirs(trainer, python):
    graph, train = trainer.problem.graph, trainer.problem.train
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.npz"
        arrays = {"offsets": graph.links.indptr, "senders": graph.links.indices, "x": graph.features.numbers}
        np.savez(path, **arrays, rows=train.rows, labels=train.values)
        command = [python, Path(__file__).with_name("sampling_peer.py"), path, *AGGREGATORS]
        environment = os.environ | {key: str(value) for key, value in ALLOCATOR.items()}
        return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("python", help="of the environment with pyg-lib and torch-sparse")
    parser.add_argument("--nodes", type=int, default=250_000, help="of the generated graph")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    graphs = {
        f"{arguments.nodes:,} nodes": partial(generated, arguments.nodes),
        "Physics": lambda: load_dataset("physics").problem.graph.links,
    }
    rows, ratios = [], {kind: [] for kind in ("sampling", *AGGREGATORS)}
    for graph, links in graphs.items():
        trainer = cache(lambda links=links: trainer_on(links()))
        peer = remembered("sampling", f"{graph} peer", lambda trainer=trainer: theirs(trainer(), arguments.python))
        for name, settings in SETTINGS.items():
            own = remembered("sampling", f"{graph} {name}", lambda trainer=trainer, name=name: ours(trainer(), name))
            for kind, found in ratios.items():
                found.append(peer[name][kind] / own[kind])
            cells = [f"{found[-1]:.1f}× ({own[kind] * 1e3:.2f} ms)" for kind, found in ratios.items()]
            rows.append([graph, f"`{name}`", ", ".join(f"{key} {value}" for key, value in settings.items()), *cells])
    publish(
        "sampling",
        "Sampling speed beside pyg-lib and torch-sparse",
        __doc__,
        f"The peer is {peer['versions']}. Least gain in sampling: **{min(ratios.pop('sampling')):.1f}×**. "
        f"In training: **{min(map(min, ratios.values())):.1f}×**.",
        "Each cell is the peer's time over sane's, then sane's time.",
        table(["Graph", "Sampler", "Settings", "Sampling", *(f"Training, {name}" for name in AGGREGATORS)], rows),
    )


if __name__ == "__main__":
    main()
