"""A generated graph that needs no download."""

import numpy as np

from sane.data.arrays import GraphArrays
from sane.data.memory import Need, array_needs
from sane.errors import SaneError

DEFAULT_NODES = 1_500
MIN_NODES, MAX_NODES = 50, 200_000_000
CLASSES, WIDTH = 5, 32
EDGES_PER_NODE = 4
SIGNAL = 0.22  # the spread of the class means, against noise of spread 1
HOMOPHILY = 0.55  # the share of edges drawn within a class; the rest go anywhere
_CHUNK = 1 << 16


def demo_size(name: str) -> int:
    """The node count that `demo` or `demo:N` asks for."""
    _, colon, size = name.partition(":")
    if not colon:
        return DEFAULT_NODES
    if not (size.isdecimal() and len(size) < 20 and MIN_NODES <= int(size) <= MAX_NODES):
        raise SaneError(f"Cannot make {name!r}.\nWrite demo:N, with N from {MIN_NODES} to {MAX_NODES}.")
    return int(size)


def demo_needs(node_count: int) -> list[Need]:
    return array_needs(node_count, EDGES_PER_NODE * node_count, WIDTH, "choose a smaller N in demo:N")


def demo_arrays(node_count: int = DEFAULT_NODES) -> GraphArrays:
    """A contextual block model: weak class signal in the features, and edges that favour one's own class."""
    generator = np.random.default_rng(0)
    means = SIGNAL * generator.standard_normal((CLASSES, WIDTH), dtype=np.float32)
    y = generator.integers(CLASSES, size=node_count)
    x = generator.standard_normal((node_count, WIDTH), dtype=np.float32)
    for start in range(0, node_count, _CHUNK):
        x[start : start + _CHUNK] += means[y[start : start + _CHUNK]]

    senders, receivers = edges = generator.integers(node_count, size=(2, EDGES_PER_NODE * node_count), dtype=np.int32)
    within = generator.random(len(senders), dtype=np.float32) < HOMOPHILY
    sizes = np.bincount(y, minlength=CLASSES)
    by_class, starts = np.argsort(y.astype(np.uint8), kind="stable"), np.cumsum(sizes) - sizes
    for start in range(0, len(senders), _CHUNK):
        chosen = start + np.flatnonzero(within[start : start + _CHUNK])
        classes = y[senders[chosen]]
        receivers[chosen] = by_class[starts[classes] + generator.integers(sizes[classes])]
    return GraphArrays(node_count, x, edges, y)
