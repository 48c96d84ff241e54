"""The peer's side of benchmarks/sampling.py, as a careful PyG user would write it. Prints its times as JSON."""

import json
import sys
import warnings
from copy import copy
from itertools import accumulate, count

import numpy as np
import pyg_lib
import torch
import torch.nn.functional as F
import torch_geometric
import torch_sparse
from sampling_timer import SETTINGS, endless, seconds_each
from stock import ATTENTION, layer
from torch import nn
from torch_geometric import loader
from torch_geometric.data import Data
from torch_sparse import SparseTensor


class NodeSampler(loader.GraphSAINTSampler):
    def _sample_nodes(self, batch_size):
        return self.adj.storage.row()[torch.randint(self.E, (batch_size,))]


class Network(nn.Module):
    def __init__(self, aggregator):
        super().__init__()
        self.projection, self.head = nn.Linear(64, 64), nn.Linear(3 * 64, 8)
        self.layers = nn.ModuleList(layer(aggregator, 64) for _ in range(3))

    def forward(self, x, hops, targets):
        x, states = F.dropout(self.projection(x), 0.5), []
        for convolution, (edges, receivers) in zip(self.layers, hops, strict=True):
            x = F.dropout(convolution(x if receivers == len(x) else (x, x[:receivers]), edges).relu(), 0.5)
            states.append(x[targets])
        return self.head(torch.cat(states, 1))


def hops_of(batch, is_sparse):
    """Each layer's edges and its number of receivers."""

    def formed(edges, receivers, senders):
        if not is_sparse:
            return edges, receivers
        return SparseTensor(row=edges[1], col=edges[0], sparse_sizes=(receivers, senders), trust_data=True), receivers

    if "num_sampled_nodes" not in batch:
        return [formed(batch.edge_index, batch.num_nodes, batch.num_nodes)] * 3
    nodes, edges = list(accumulate(batch.num_sampled_nodes)), list(accumulate(batch.num_sampled_edges))
    return [formed(batch.edge_index[:, : edges[hop]], nodes[hop], nodes[hop + 1]) for hop in (2, 1, 0)]


def training(batches, aggregator, is_sparse):
    network = Network(aggregator)
    optimiser = torch.optim.Adam(network.parameters(), lr=0.005, weight_decay=5e-4, fused=True)
    for batch in endless(batches.__iter__):
        if "root_n_id" in batch:
            targets, labels = batch.root_n_id, batch.y
        else:
            targets = slice(batch.batch_size) if "batch_size" in batch else (batch.y >= 0).nonzero()[:, 0]
            labels = batch.y[targets]
        optimiser.zero_grad()
        F.cross_entropy(network(batch.x, hops_of(batch, is_sparse), targets), labels).backward()
        yield optimiser.step()


def corrected(nodes, adjacency, node_norms, edge_norms):
    """GraphSAINT's corrections, looked up as PyG's loader does. What they are has no bearing on the time."""
    return node_norms[nodes], edge_norms[adjacency.storage.value()]


def samplers(data, offsets, senders, rows):
    """For each: its name, a loader, and an endless iterator that samples without gathering."""

    def targets(name):
        return endless(lambda: rows[torch.randperm(len(rows))].split(SETTINGS[name]["batch_size"]))

    size, fanout = SETTINGS["neighbor"].values()
    batches = loader.NeighborLoader(data, fanout, rows, batch_size=size, shuffle=True)
    sample = pyg_lib.sampler.neighbor_sample
    yield (
        "neighbor",
        batches,
        (sample(offsets, senders, each, fanout, return_edge_id=False) for each in targets("neighbor")),
    )

    parts, size = SETTINGS["cluster"].values()
    clusters = loader.ClusterData(data, parts, log=False)
    bare = copy(clusters)
    bare.data = Data(num_nodes=data.num_nodes)
    batches, structures = (loader.ClusterLoader(each, batch_size=size, shuffle=True) for each in (clusters, bare))
    yield "cluster", batches, endless(structures.__iter__)

    walks = loader.GraphSAINTRandomWalkSampler
    for name, batches in (
        ("saint_node", NodeSampler(data, SETTINGS["saint_node"]["nodes"], num_steps=100)),
        ("saint_edge", walks(data, SETTINGS["saint_edge"]["edges"], 1, num_steps=100)),
        ("saint_walk", walks(data, *SETTINGS["saint_walk"].values(), num_steps=100)),
    ):
        norms = torch.rand(data.num_nodes), torch.rand(data.num_edges)
        yield name, batches, (corrected(*batches[step], *norms) for step in count())

    size, hops, fanout = SETTINGS["shadow_hop"].values()
    batches = loader.ShaDowKHopSampler(data, hops, fanout, rows, batch_size=size, shuffle=True)
    extract = torch.ops.torch_sparse.ego_k_hop_sample_adj
    yield (
        "shadow_hop",
        batches,
        (extract(offsets, senders, each, hops, fanout, False) for each in targets("shadow_hop")),
    )


def main(path, *aggregators):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    arrays = {name: torch.from_numpy(array) for name, array in np.load(path).items()}
    offsets, senders, rows = (arrays[name].long() for name in ("offsets", "senders", "rows"))
    y = torch.full((len(offsets) - 1,), -1).index_copy(0, rows, arrays["labels"])
    data = Data(arrays["x"], torch.stack([torch.repeat_interleave(offsets.diff()), senders]), y=y)
    packages = torch, torch_geometric, pyg_lib, torch_sparse
    times = {"versions": ", ".join(f"{each.__name__} {each.__version__}" for each in packages)}
    for name, batches, structures in samplers(data, offsets, senders, rows):
        times[name] = {"sampling": seconds_each(structures)}
        for aggregator in aggregators:
            forms = (False,) if aggregator in ATTENTION else (False, True)
            times[name][aggregator] = min(seconds_each(training(batches, aggregator, form)) for form in forms)
    print(json.dumps(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
