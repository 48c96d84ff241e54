"""What both sides of the sampling benchmark share. It needs nothing that either environment lacks."""

import time
from statistics import median

# GraphSAINT's budgets are its paper's for Flickr.
SETTINGS = {
    "neighbor": {"batch_size": 512, "fanout": [15, 10, 5]},
    "cluster": {"parts": 500, "parts_per_batch": 20},
    "saint_node": {"nodes": 8000},
    "saint_edge": {"edges": 6000},
    "saint_walk": {"roots": 6000, "steps": 2},
    "shadow_hop": {"batch_size": 128, "hops": 2, "fanout": 10},
}


def seconds_each(work, enough=0.5):
    """The median CPU time, on all threads, of an endless iterator's items once the heap has grown."""
    for _ in range(8):
        next(work)
    times = []
    while len(times) < 9 or sum(times) < enough:
        start = time.process_time()
        next(work)
        times.append(time.process_time() - start)
    return median(times)


def endless(make):
    while True:
        yield from make()
