"""A generated graph that needs no download."""

import numpy as np

from sane.data.arrays import GraphArrays
from sane.errors import SaneError

DEFAULT_NODES = 1_500
MIN_NODES, MAX_NODES = 50, 20_000_000
CLASSES, WIDTH = 5, 32
EDGES_PER_NODE = 4
SIGNAL = 0.22  # the spread of the class means, against noise of spread 1
HOMOPHILY = 0.55  # the share of edges drawn within a class; the rest go anywhere


def demo_size(name: str) -> int:
    """The node count that `demo` or `demo:N` asks for."""
    _, colon, size = name.partition(":")
    if not colon:
        return DEFAULT_NODES
    if not (size.isdecimal() and len(size) < 20 and MIN_NODES <= int(size) <= MAX_NODES):
        raise SaneError(f"Cannot make {name!r}.\nWrite demo:N, with N from {MIN_NODES} to {MAX_NODES}.")
    return int(size)


def demo_arrays(node_count: int = DEFAULT_NODES) -> GraphArrays:
    """A contextual block model: weak class signal in the features, and edges that favour one's own class."""
    generator = np.random.default_rng(0)
    means = SIGNAL * generator.standard_normal((CLASSES, WIDTH), dtype=np.float32)
    y = generator.integers(CLASSES, size=node_count)
    x = generator.standard_normal((node_count, WIDTH), dtype=np.float32)
    x += means[y]

    senders, receivers = generator.integers(node_count, size=(2, EDGES_PER_NODE * node_count), dtype=np.int32)
    within = generator.random(len(senders), dtype=np.float32) < HOMOPHILY
    sizes = np.bincount(y, minlength=CLASSES)
    by_class, starts, classes = np.argsort(y, kind="stable"), np.cumsum(sizes) - sizes, y[senders[within]]
    receivers[within] = by_class[starts[classes] + generator.integers(sizes[classes])]
    return GraphArrays(node_count, x, np.stack([senders, receivers]), y)
