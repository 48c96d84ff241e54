"""DBLP and ACM as the Heterogeneous Graph Benchmark (Lv et al. 2021) has them, from `$SANE_DATA/../other/hgb`."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from common import other_data
from torch_geometric.data import HeteroData

from sane.data.load import load_dataset

TYPES = {"DBLP": ("author", "paper", "term", "venue"), "ACM": ("paper", "author", "subject", "term")}


def hgb(name, seed=0):
    """As in HGB, a random fifth of the training labels validate. `label.dat.test` has the test labels."""
    with zipfile.ZipFile(other_data(f"other/hgb/{name}.zip")) as archive:
        nodes, links, known, test = (
            pd.read_csv(io.BytesIO(archive.read(f"{name}/{file}")), sep="\t", names=range(4), quoting=3)
            for file in ("node.dat", "link.dat", "label.dat", "label.dat.test")
        )
    data, types, kinds = HeteroData(), TYPES[name], nodes[2].to_numpy()
    within = np.arange(len(kinds)) - np.searchsorted(kinds, kinds)
    for kind, own in nodes.groupby(2):
        data[types[kind]].num_nodes = len(own)
        if own[3].notna().all():
            data[types[kind]].x = torch.from_numpy(np.stack([np.fromstring(row, "f4", sep=",") for row in own[3]]))
    for relation, own in links.groupby(2):
        ends = own[[0, 1]].to_numpy().T
        source, destination = (types[kind] for kind in kinds[ends[:, 0]])
        data[source, f"{source}-{destination}-{relation}", destination].edge_index = torch.from_numpy(within[ends])
    target, labelled = data[types[0]], np.random.default_rng(seed).permutation(known[0].to_numpy())
    target.y = torch.full((target.num_nodes,), -1)
    for labels in (known, test):
        target.y[labels[0].tolist()] = torch.tensor(labels[3].tolist())
    parts = {"val": labelled[: len(labelled) // 5], "train": labelled[len(labelled) // 5 :], "test": test[0]}
    for part, rows in parts.items():
        target[f"{part}_mask"] = torch.from_numpy(np.isin(np.arange(target.num_nodes), rows))
    return replace(load_dataset(data), name=f"HGB {name}")
