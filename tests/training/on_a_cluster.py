"""test_cluster.py runs this in a network namespace. It searches on two Ray nodes, and kills workers meanwhile."""

import json
import os
import signal
import threading
import time
from pathlib import Path

import torch
from ray.cluster_utils import Cluster

import sane


@sane.aggregator("traced")
class Traced(torch.nn.Linear):
    def forward(self, x, adjacency):
        Path(os.environ["HOME"], f"pid-{os.getpid()}").touch()
        return super().forward(sane.primitives.weighted_sum(adjacency.with_loops.row_normalised, x))


def finished_trials():
    journal = Path("cluster/journal.jsonl")
    return [line for line in journal.read_text().splitlines() if "epochs" in line] if journal.exists() else []


def after(trials, harm, kept):
    while len(finished_trials()) < trials:
        time.sleep(0.02)
    kept += finished_trials()
    harm()


def kill_the_workers():
    for path in Path().glob("pid-*"):
        os.kill(int(path.name.removeprefix("pid-")), signal.SIGKILL)


def search(out, **options):
    run = sane.search(
        "demo:200", space="space.toml", searcher="bayes", trials=14, seeds=0, out=out, quiet=True, **options
    )
    return run.trials.drop(columns="seconds").to_dict("list")


Path("space.toml").write_text('aggregator = "traced"\nwidth = 8\ntraining.learning_rate = { low = 0.02, high = 0.1 }')
node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 80 * 2**20}
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
second = cluster.add_node(**node)
kept = []
for trials, harm in ((2, kill_the_workers), (8, lambda: second.kill_raylet())):
    threading.Thread(target=after, args=(trials, harm, kept), daemon=True).start()
remote = search("cluster", ray=cluster.address)
processes = len(list(Path().glob("pid-*")))
report = {"remote": remote, "processes": processes, "kept": kept, "journal": finished_trials()}
print(json.dumps(report | {"local": search("local", workers=2)}), flush=True)
os._exit(0)  # the namespace takes the cluster with it
