"""From a ranking's trained members to their scorers."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from sane.features.member import Member, outputs
from sane.graph.graph import Graph
from sane.tasks.objectives import objective_of
from sane.tasks.ranking import balanced, candidate_counts, end_nodes, factors_of
from sane.tasks.scorers import Factors


def scorers_of(
    members: Sequence[Member], graph: Graph, fitted: sparse.csr_array, known: np.ndarray | None = None
) -> list[Factors]:
    """`fitted` is the `pair_matrix` of what they were trained on, and `known` is as `outputs` takes it."""
    objective, counts = objective_of(members[0].architecture), candidate_counts(graph)
    embeddings = outputs(members, graph, known, rows=end_nodes(graph))
    scorers = [factors_of(each.numpy(force=True), objective, counts) for each in embeddings]
    return [balanced(each, fitted) for each in scorers] if graph.level == "alignment" else scorers
