"""A user's limits on a network's size and speed, and the clock that the speed is measured by."""

import time
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from sane.graph.graph import Features
from sane.sampling.batch import NodeInputs
from sane.sampling.sampler import Sampler
from sane.sampling.samplers import Recipe, recipe_of
from sane.searchers.trainer import Trainer
from sane.space.architecture import Architecture
from sane.training.loop import infer, seeded

_PASSES = 4  # the first one also builds caches


@dataclass(frozen=True)
class Ceilings:
    parameters: int | None = None
    inference_seconds: float | None = None


class Stopwatch:
    """Times one network's pass over the whole graph. Weights and feature values do not matter to that."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self._sampler = trainer, cache(self._sampler_of)

    def _sampler_of(self, recipe: Recipe) -> Sampler:
        graph = self._trainer.problem.graph
        return recipe.make(graph, np.arange(graph.row_count), self._trainer.device)

    def seconds(self, architecture: Architecture) -> float:
        trainer, graph = self._trainer, self._trainer.problem.graph
        widths = trainer.pipeline.widths(architecture.scaling, architecture.inputs)
        numbers, late = (np.ones((graph.node_count, width), np.float32) for width in (widths.numbers, widths.late))
        own = graph.features.indicators  # with empty columns for the sparse inputs
        indicators = sparse.csr_array((own.data, own.indices, own.indptr), shape=(graph.node_count, widths.indicators))
        inputs = NodeInputs(Features(numbers, indicators), late)
        network = seeded(0, lambda: trainer.network(architecture)).to(trainer.device).eval()
        batches = self._sampler(recipe_of(architecture).for_prediction(graph)).batches(inputs, network.depth)
        # This thread's own time, which the workers that train meanwhile do not stretch.
        clock = time.thread_time if trainer.device.type == "cpu" else time.perf_counter

        def one_pass() -> float:
            began = clock()
            infer(network, batches).cpu()
            return clock() - began

        return min(one_pass() for _ in range(_PASSES))
