"""A practised user's tuning: Optuna's TPE over stock PyG networks, started from good defaults."""

import time

import numpy as np
import optuna
import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.nn import GATConv, GCNConv, SAGEConv
from torch_geometric.utils import to_torch_csr_tensor

from sane.tasks.node import task_for

EPOCHS, PATIENCE, STRIDE = 1000, 100, 5
LONGEST_SHARE = 0.25  # of the time, for any one training
NORMS = {"none": nn.Identity, "layer": nn.LayerNorm, "batch": nn.BatchNorm1d}
CONVOLUTIONS = {
    "gcn": lambda width: GCNConv(width, width, cached=True),
    "sage": lambda width: SAGEConv(width, width),
    "gat": lambda width: GATConv(width, width // 4, heads=4),
}
_USUAL = {"depth": 2, "width": 64, "residual": False, "norm": "none", "dropout": 0.5, "rate": 0.01, "decay": 5e-4}
_DEEP = _USUAL | {"residual": True, "dropout": 0.2, "decay": 1e-6}
DEFAULTS = [
    _USUAL | {"convolution": "gcn"},
    _DEEP | {"convolution": "sage", "depth": 3, "norm": "layer"},
    _DEEP | {"convolution": "sage", "depth": 8, "width": 32, "norm": "batch"},
    _USUAL | {"convolution": "gcn", "norm": "batch", "residual": True},
    _USUAL | {"convolution": "gat", "rate": 0.005},
]


class Network(nn.Module):
    """As in Luo et al. 2024, a residual is a linear map of the layer's input."""

    def __init__(self, trial, in_channels, classes):
        super().__init__()
        self.kind = trial.suggest_categorical("convolution", list(CONVOLUTIONS))
        depth = trial.suggest_int("depth", 1, 10, log=True)
        width = trial.suggest_categorical("width", [32, 64, 128, 256])
        norm, residual = (
            trial.suggest_categorical(*each) for each in (("norm", list(NORMS)), ("residual", [False, True]))
        )
        self.dropout = trial.suggest_float("dropout", 0, 0.8, step=0.1)
        self.projection, self.head = nn.Linear(in_channels, width), nn.Linear(width, classes)
        self.convolutions = nn.ModuleList(CONVOLUTIONS[self.kind](width) for _ in range(depth))
        self.norms = nn.ModuleList(NORMS[norm](width) for _ in range(depth))
        self.residuals = nn.ModuleList(nn.Linear(width, width) for _ in range(depth * residual))

    def forward(self, x, edges):
        x = F.dropout(self.projection(x), self.dropout, self.training)
        for index, (convolution, norm) in enumerate(zip(self.convolutions, self.norms, strict=True)):
            out = convolution(x, edges[self.kind])
            out = out + self.residuals[index](x) if self.residuals else out
            x = F.dropout(norm(out).relu(), self.dropout, self.training)
        return self.head(x)


def tuned_scores(dataset, core_seconds):
    """The best trial's validation and test scores, its settings, and the number of trials."""
    problem, task, deadline = dataset.problem, task_for(dataset.problem), time.process_time() + core_seconds
    x, links = torch.from_numpy(problem.graph.features.dense()), problem.graph.links.tocoo()
    edge_index = torch.from_numpy(np.stack([links.col, links.row]).astype(np.int64))
    matrix = to_torch_csr_tensor(edge_index.flip(0), size=len(x))
    edges, targets = {"gcn": matrix, "sage": matrix, "gat": edge_index}, torch.from_numpy(problem.train.values)

    def objective(trial):
        torch.manual_seed(trial.number)
        model = Network(trial, x.shape[1], len(problem.target.names))
        rate, decay = (trial.suggest_float(*each, log=True) for each in (("rate", 1e-3, 3e-2), ("decay", 1e-6, 5e-3)))
        optimiser = torch.optim.Adam(model.parameters(), rate, weight_decay=decay, fused=True)
        best, best_epoch, end = -1, 0, min(deadline, time.process_time() + LONGEST_SHARE * core_seconds)
        for epoch in range(1, EPOCHS + 1):
            optimiser.zero_grad()
            F.cross_entropy(model.train()(x, edges)[problem.train.rows], targets).backward()
            optimiser.step()
            if epoch % STRIDE:
                continue
            with torch.no_grad():
                predictions = model.eval()(x, edges).softmax(1).numpy()
            validation, test = (
                task.measure(predictions[part.rows], part.values) for part in (problem.validation, dataset.test)
            )
            if validation > best:
                best, best_epoch = validation, epoch
                trial.set_user_attr("test", test)
            trial.report(best, epoch)
            if epoch - best_epoch >= PATIENCE or time.process_time() > end or trial.should_prune():
                break
        return best

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=len(DEFAULTS))
    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=optuna.pruners.MedianPruner(3, 50))
    for settings in DEFAULTS:
        study.enqueue_trial(settings)
    while time.process_time() < deadline:
        study.optimize(objective, n_trials=1)
    best = study.best_trial
    return {"scores": [best.value, best.user_attrs["test"]], "settings": best.params, "trials": len(study.trials)}
