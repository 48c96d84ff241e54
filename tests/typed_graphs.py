"""Small generated problems of every kind but plain nodes. In each, the structure tells the answer."""

from dataclasses import replace

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

from sane.data.assemble import assemble
from sane.data.load import load_dataset
from sane.data.matrices import features_of, no_features
from sane.data.ranking import alignment_dataset
from sane.data.splits import random_split
from sane.data.targets import Answers
from sane.data.typed import EdgeSet, NodeSet, all_ids, numbered_ids, typed_graph, with_pairs


def _within_groups(rng, sources, destinations, each, groups, noise=0.1):
    """`each` edges a source, mostly to destinations whose number is equal modulo `groups`."""
    senders = np.repeat(np.arange(sources), each)
    receivers = groups * rng.integers(destinations // groups, size=len(senders)) + senders % groups
    strays = rng.random(len(senders)) < noise
    return torch.from_numpy(
        np.stack([senders, np.where(strays, rng.integers(destinations, size=len(senders)), receivers)])
    )


def academic(papers=120, classes=3, seed=0):
    """HeteroData: papers (dense x, y), authors (sparse x) and venues (no x). Only `cites` is noise."""
    rng, data = np.random.default_rng(seed), HeteroData()
    authors, y = papers // 2, np.arange(papers) % classes
    data["author"].x = torch.eye(8)[np.arange(authors) % classes]
    data["paper"].x = torch.tensor(0.5 * np.eye(classes, 6)[y] + rng.normal(size=(papers, 6)), dtype=torch.float32)
    data["paper"].y = torch.from_numpy(y)
    data["venue"].num_nodes = 2 * classes
    data["author", "writes", "paper"].edge_index = _within_groups(rng, papers, authors, 2, classes).flip(0)
    data["paper", "appears_in", "venue"].edge_index = _within_groups(rng, papers, 2 * classes, 1, classes, 0.3)
    data["paper", "cites", "paper"].edge_index = torch.from_numpy(rng.integers(papers, size=(2, 2 * papers)))
    return data


def listeners(users=60, items=48, groups=4, seed=0):
    """HeteroData without features: users listen within their group, and a knowledge graph ties a group's items."""
    rng, data = np.random.default_rng(seed), HeteroData()
    data["user"].num_nodes, data["item"].num_nodes, data["entity"].num_nodes = users, items, 3 * groups
    data["user", "listens", "item"].edge_index = _within_groups(rng, users, items, 10, groups, 0.05)
    data["item", "about", "entity"].edge_index = _within_groups(rng, items, 3 * groups, 2, groups)
    data["entity", "related", "entity"].edge_index = _within_groups(rng, 3 * groups, 3 * groups, 1, groups)
    return data


def typed_task(**sizes):
    return load_dataset(academic(**sizes))


def link_task(**sizes):
    return load_dataset(listeners(**sizes), task="link", target="listens")


def edge_task(users=40, shops=20, payments=400, seed=0, regression=False):
    """A Dataset of payments, whose target follows from the user's feature and the payment's own."""
    rng = np.random.default_rng(seed)
    risk, amounts = rng.normal(size=(users, 2)), rng.normal(size=(payments, 1))
    nodes = [NodeSet("user", features_of(risk), numbered_ids(users)), _featureless("shop", shops)]
    pays = EdgeSet("pays", "user", "shop", rng.integers([[users], [shops]], size=(2, payments)))
    graph = with_pairs(typed_graph(nodes, [pays], "edge"), pays, features_of(amounts))
    score = risk[pays.ends[0], 0] + amounts[:, 0]
    answers = Answers(np.arange(payments), score if regression else score > 0, ("fraud",), noun="edge")
    dataset = assemble("payments", graph, answers, random_split(answers.rows, answers.strata(), seed))
    return replace(dataset, ids=all_ids(nodes))


def alignment_task(entities=100, relations=3, seed=0, train_share=0.6):
    """A Dataset of two knowledge graphs: one is the other renumbered, and each lacks a tenth of the triples."""
    rng = np.random.default_rng(seed)
    triples, match = rng.integers(entities, size=(relations, 2, 3 * entities // 2)), rng.permutation(entities)
    edges = [
        EdgeSet(f"{side}_{kind}", side, side, numbers[ends[:, rng.random(ends.shape[1]) < 0.9]])
        for side, numbers in (("left", np.arange(entities)), ("right", match))
        for kind, ends in enumerate(triples)
    ]
    pairs = EdgeSet("same", "left", "right", np.stack([np.arange(entities), match]))
    nodes = [_featureless("left", entities), _featureless("right", entities)]
    return alignment_dataset("twins", nodes, edges, pairs, seed, train_share=train_share)


def _featureless(name, count):
    return NodeSet(name, no_features(count), numbered_ids(count))


def molecules(count=60, seed=0, features=True, regression=False):
    """A list of Data: paths (class 0) and rings (class 1), with integer codes as x and edge_attr, or neither."""
    rng, graphs = np.random.default_rng(seed), []
    for number in range(count):
        size, is_ring = int(rng.integers(4, 9)), number % 2
        senders = torch.arange(size - 1 + is_ring)
        ends = torch.stack([senders, (senders + 1) % size])
        y = torch.tensor([size + 0.5 * is_ring + 0.1 * rng.random() if regression else is_ring])
        graphs.append(data := Data(edge_index=torch.cat([ends, ends.flip(0)], dim=1), y=y, num_nodes=size))
        if features:
            data.x = torch.from_numpy(rng.integers(3, size=(size, 2)))
            data.edge_attr = torch.from_numpy(rng.integers(3, size=(len(senders), 1))).repeat(2, 1)
    return graphs


def graph_task(**options):
    return load_dataset(molecules(**options))
