"""Sharing the cores and the memory among a command's trainings."""

import torch

from sane.commands.options import Options
from sane.graph.graph import Graph
from sane.training.machine import device_named, total_memory
from sane.training.workers import Workers

_MEMORY_SHARE = 0.6
_LIBRARY_BYTES = 450e6  # torch and the rest, in each process
_LARGEST_COPY = 500e6  # bytes; a larger graph's epochs are long enough for threads, which share it


class Resources:
    def __init__(self, graph: Graph, options: Options) -> None:
        self.device, self._workers = device_named(options.device), options.workers
        self._memory = options.memory or _MEMORY_SHARE * total_memory(self.device)
        # The graph is held reordered, transposed and normalised, for the training and the validation rows.
        features = graph.features
        self._graph_bytes = 3 * features.numbers.nbytes + 40 * features.indicators.nnz + 80 * graph.links.nnz

    def training_memory(self, processes: int = 1) -> float:
        """Bytes that the trainings share."""
        return self._memory - processes * (self._graph_bytes + (_LIBRARY_BYTES if self.device.type == "cpu" else 0))

    def open_workers(self, most: int, least_memory: float) -> Workers:
        """Up to `most`, unless the user named a number, each with room for a training of `least_memory`."""
        cores, fitting = torch.get_num_threads(), int(self.training_memory() / least_memory)
        count = self._workers or min(cores, most, fitting)
        small = self.device.type == "cpu" and self._graph_bytes < _LARGEST_COPY
        processes = small and self.training_memory(count) > 2 * count * least_memory
        return Workers(count, max(cores // count, 1), processes=processes)
