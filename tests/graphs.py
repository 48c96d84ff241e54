"""Small generated graphs, and quick settings to search them with."""

import numpy as np
import torch
from torch_geometric.data import Data

from sane.data.load import load_dataset
from sane.searchers.trainer import Trainer
from sane.space.architecture import Architecture
from sane.tasks.node import task_for

QUICK = {"trials": 4, "epochs": 6, "seeds": 2, "quiet": True}


def communities(nodes=240, classes=3, seed=0):
    """Noisy features, links mostly within a class, and a fixed split."""
    rng = np.random.default_rng(seed)
    y = np.arange(nodes) % classes
    x = np.eye(classes, 8)[y] + rng.normal(size=(nodes, 8))
    senders = rng.integers(nodes, size=3 * nodes)
    jumps = classes * rng.integers(nodes // classes, size=len(senders)) + (rng.random(len(senders)) < 0.2)
    data = as_data(x, senders, (senders + jumps) % nodes, y)
    part = torch.from_numpy(rng.permutation(nodes) % 5)
    data.train_mask, data.val_mask, data.test_mask = part < 3, part == 3, part == 4
    return data


def as_data(x, senders, receivers, y):
    edges = torch.from_numpy(np.stack([np.r_[senders, receivers], np.r_[receivers, senders]]))
    return Data(x=torch.tensor(x, dtype=torch.float32), edge_index=edges, y=torch.as_tensor(y))


def trainer_for(data, **options):
    problem = load_dataset(data, **options).problem
    return Trainer(problem, task_for(problem), torch.device("cpu"))


def network(*aggregators, **settings):
    layers = [{"aggregator": name} for name in aggregators or ["gcn"]]
    return Architecture.from_dict({"format": 1, "layers": layers, "width": 16, **settings})
