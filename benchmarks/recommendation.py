"""Recommending artists on Last.fm, with a knowledge graph.

One `sane search --budget 4m` with seed 0. Each user's listens are split 80/10/10, and every held-out artist is ranked
among all 17,632 that the user is not known to have. The baselines are the command's own, tuned on validation.
"Models" is the mean ± standard deviation of the final trainings. The ensemble and the gap to the searched ensemble
have standard errors over users. Last, a search on a graph of uniformly random links, where an AUC above 50 is a leak.
"""

from functools import partial

import torch
from common import publish, remembered
from rankings import searched_file, standings
from torch_geometric.data import Data

import sane


def random_graph(nodes=2000, links=20_000):
    edges = torch.randint(nodes, (2, links), generator=torch.Generator().manual_seed(0))
    data = Data(edge_index=edges, num_nodes=nodes)
    test = sane.search(data, task="link", metric="auc", budget="15s", quiet=True).result["test"]
    auc = f"{100 * test['ensemble']:.1f} ± {100 * test['standard_error']:.1f}"
    return f"On {links:,} random links among {nodes:,} nodes, the test AUC is {auc}."


def main():
    result = remembered("recommendation", "lastfm_kg", partial(searched_file, "lastfm_kg", "--budget", "4m"))
    leak = remembered("recommendation", "random", random_graph)
    publish("recommendation", "Recommendation", __doc__, *standings(result, ["ndcg@20", "mrr", "auc"]), leak)


if __name__ == "__main__":
    main()
