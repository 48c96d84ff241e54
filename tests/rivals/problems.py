"""Link problems from matrices, and the sources' scores."""

import numpy as np
from scipy import sparse

from sane.data.dataset import Labels, Problem, Target
from sane.graph.graph import Features, Graph, blind_links
from sane.graph.schema import Relation, edgeless_schema
from sane.rivals.catalogue import refitted, rival_named
from sane.rivals.tuning import first_settings


def link_problem(matrix, facts=(), numbers=None, one_type=False, undirected=False):
    """Users, items and 8 entities, or users alone. `facts` are side edges between nodes of the last two types."""
    users, items = matrix.shape
    if one_type:
        types, counts = ["user"], [users]
        relations = [Relation("has", 0, 0, 0)] if undirected else [Relation("has", 0, 0, 1), Relation("of", 0, 0, 0)]
    else:
        types, counts = ["user", "item", "entity"], [users, items, 8]
        relations = [Relation("has", 0, 1, 1), Relation("of", 1, 0, 0)]
        relations += [Relation("is", 1, 2, 3), Relation("was", 2, 1, 2), Relation("near", 2, 2, 4)]
    first_item = 0 if one_type else users
    sources, destinations = matrix.nonzero()
    train = Labels(sources, destinations + first_item)
    schema = edgeless_schema(types, counts, [0] * len(types), [True] * len(types), relations)
    heads, tails = np.array(facts, dtype=np.int64).reshape(-1, 2).T
    schema = schema.adding(0, train.rows, train.values).adding(np.where(heads < users + items, 2, 4), heads, tails)
    columns = np.zeros((sum(counts), 0 if numbers is None else numbers.shape[1]), np.float32)
    if numbers is not None:
        columns[first_item : first_item + items] = numbers
    features = Features(columns, sparse.csr_array((sum(counts), 0), dtype=np.float32))
    graph = Graph(features, blind_links(schema), schema=schema, level="link")
    validation = Labels(np.array([0]), np.array([first_item + items - 1]))
    return Problem(graph, Target("ranking", ("has",)), train, validation, np.empty(0, np.int64))


def random_matrix(users, items, density=0.3, seed=0):
    return (np.random.default_rng(seed).random((users, items)) < density).astype(np.float64)


def all_scores(name, problem, **settings):
    scorer = refitted(name, problem, first_settings(rival_named(name, problem), np.inf) | settings, 0)
    return scorer.against_all(np.arange(len(problem.graph.ends[0])))
