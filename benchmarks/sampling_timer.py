"""What both sides of the sampling benchmark share. It needs nothing that either environment lacks."""

import time
from itertools import islice

# GraphSAINT's budgets are its paper's for Flickr.
SETTINGS = {
    "neighbor": {"batch_size": 512, "fanout": [15, 10, 5]},
    "cluster": {"parts": 500, "parts_per_batch": 20},
    "saint_node": {"nodes": 8000},
    "saint_edge": {"edges": 6000},
    "saint_walk": {"roots": 6000, "steps": 2},
    "shadow_hop": {"batch_size": 128, "hops": 2, "fanout": 10},
}


def seconds_each(work, enough=0.6):
    """The mean CPU time, on all threads, of an endless iterator's items after the first four."""
    list(islice(work, 4))
    start = time.process_time()
    for count, _ in enumerate(work, 1):
        if (spent := time.process_time() - start) > enough and count >= 4:
            break
    return spent / count


def endless(make):
    while True:
        yield from make()
