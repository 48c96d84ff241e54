"""test_team.py runs this under torchrun. Each process saves the weights that its own training ended with."""

import os

import numpy as np

import sane
from sane.searchers import bench
from sane.training.loop import Training
from tests.graphs import communities, network

checkpoint = Training.checkpoint


def saving(training):
    reached = checkpoint(training)
    np.savez(f"rank-{os.environ['RANK']}.npz", *reached.arrays, steps=reached.course.steps)
    return reached


Training.checkpoint, bench.SECONDS_BETWEEN_SAVES = saving, 0
architecture = network("sage_mean", "gcn", norm="batch", sampler={"name": "neighbor", "batch_size": 60})
sane.train(architecture, communities(1200), epochs=12, patience=0, out="run")
