"""Graphs that ordinary message passing cannot tell apart, from the files beside $SANE_DATA."""

from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import torch
from common import other_data
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx

from sane.data.load import load_dataset


def exp_graphs():
    """Graphs 2i and 2i + 1 are a pair with different labels (Abboud et al. 2021)."""
    text = Path(other_data("other/expressiveness/EXP.txt")).read_text()
    lines, graphs = ([*map(int, line.split())] for line in text.splitlines()), []
    for _ in range(next(lines)[0]):
        count, label = next(lines)
        rows = [next(lines) for _ in range(count)]
        edges = torch.tensor([(node, other) for node, row in enumerate(rows) for other in row[2:]]).T
        graphs.append(Data(torch.eye(2)[[row[0] for row in rows]], edges, y=torch.tensor([label])))
    return graphs


def exp(split=0):
    """The pairs are dealt at random to the places of a stratified split, so that each stays in one part."""
    graphs = exp_graphs()
    problem, labels = load_dataset(graphs, split=split).problem, np.array([int(each.y) for each in graphs])
    rows = np.concatenate([problem.train.rows, problem.validation.rows, problem.test_rows])
    pairs, dealt = np.random.default_rng(split).permutation(len(graphs) // 2), list(graphs)
    for label in (0, 1):
        for row, pair in zip(rows[labels[rows] == label], pairs, strict=True):
            dealt[row] = graphs[2 * pair + (labels[2 * pair] != label)]
    dataset = load_dataset(dealt, split=split, metric="accuracy")
    return replace(dataset, name="exp", problem=replace(dataset.problem, random_split=False))  # folds would part pairs


def unlabelled(name):
    """sr251256 or graph8c (Spence; McKay; Balcilar et al. 2021)."""
    return [from_networkx(graph) for graph in nx.read_graph6(other_data(f"other/expressiveness/{name}.g6"))]
