"""Small generated problems."""

import numpy as np
from hypothesis import strategies
from scipy import sparse

from sane.data.dataset import Labels, Problem, Target
from sane.features.pipeline import InputPipeline
from sane.graph.graph import Features, Graph, canonical_links
from sane.space.choice import Choice

SCALINGS = ["none", "standard", "quantile", "bins"]
TRANSDUCTIVE = ["spectral", "deepwalk", "node2vec", "labels"]
INPUTS = ["degree", "neighbour_statistics", *TRANSDUCTIVE]
KINDS = ["classification", "multi-label", "regression"]


def make_problem(nodes=120, degree=4, numbers=3, indicators=5, kind="classification", classes=3, seed=0, **flags):
    """Node i is in community i % classes, which its links, labels and indicators follow."""
    random = np.random.default_rng(seed)
    community = np.arange(nodes) % classes
    senders = random.integers(nodes, size=nodes * degree)
    strays = random.random(len(senders)) < 0.1
    offsets = classes * random.integers(max(nodes // classes, 1), size=len(senders))
    receivers = (community[senders] + offsets + strays) % nodes
    weights = random.lognormal(size=len(senders)) if flags.get("weighted") else None
    links = canonical_links(senders, receivers, nodes, weights, directed=flags.get("directed", False))
    chance = np.where(np.arange(indicators) % classes == community[:, None], 0.4, 0.1)
    features = Features(
        random.lognormal(0, 2, (nodes, numbers)).astype(np.float32),
        sparse.csr_array(random.random(chance.shape) < chance, dtype=np.float32),
    )
    values = {
        "classification": community,
        "multi-label": (community[:, None] <= np.arange(classes)).astype(np.float32),
        "regression": (1000 + 100 * community[:, None] + random.normal(size=(nodes, 1))).astype(np.float32),
    }[kind]
    train, validation, test = map(np.sort, np.split(random.permutation(nodes), [-nodes // 2, -nodes // 4]))
    target = Target(kind, ("value",) if kind == "regression" else tuple(range(classes)))
    labelled = (Labels(rows, values[rows]) for rows in (train, validation))
    return Problem(Graph(features, links, **flags), target, *labelled, test)


def choices(scaling="none", inputs=()):
    return Choice.model_validate(scaling), [Choice.model_validate(each) for each in inputs]


def fit(problem, scaling="none", inputs=()):
    return InputPipeline(problem).fit(*choices(scaling, inputs))


awkward_problems = strategies.builds(
    make_problem,
    nodes=strategies.sampled_from([2, 3, 9, 60]),
    degree=strategies.sampled_from([0, 1, 5]),
    numbers=strategies.sampled_from([0, 1, 40]),
    indicators=strategies.sampled_from([0, 2, 50]),
    kind=strategies.sampled_from(KINDS),
    classes=strategies.sampled_from([2, 3, 12]),
    seed=strategies.integers(0, 1000),
    directed=strategies.booleans(),
    weighted=strategies.booleans(),
)
