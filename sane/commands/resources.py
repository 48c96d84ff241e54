"""Sharing the cores and the memory among a command's trainings."""

import torch

from sane.commands.options import Options
from sane.errors import SaneError
from sane.graph.graph import Graph
from sane.report.wording import format_size
from sane.training.cluster import Cluster
from sane.training.machine import device_named, total_memory
from sane.training.workers import Workers

_MEMORY_SHARE = 0.6
_LIBRARY_BYTES = 450e6  # torch and the rest, in each process
_LARGEST_COPY = 500e6  # bytes; a larger graph's epochs are long enough for threads, which share it


class Resources:
    def __init__(self, graph: Graph, options: Options) -> None:
        self.device, self._workers, self._ray = device_named(options.device), options.workers, options.ray
        self._cores, self._processes = torch.get_num_threads(), 1
        self._memory = options.memory or _MEMORY_SHARE * total_memory(self.device)
        # The graph is held reordered, transposed and normalised, for the training and the validation rows.
        features = graph.features
        self._graph_bytes = 3 * features.numbers.nbytes + 40 * features.indicators.nnz + 80 * graph.links.nnz

    def training_memory(self, processes: int = 1) -> float:
        """Bytes that the trainings share."""
        return self._memory - processes * (self._graph_bytes + (_LIBRARY_BYTES if self.device.type == "cpu" else 0))

    def check_room(self, needed: float, subject: str, mend: str = "") -> None:
        if (lacking := needed - self.training_memory()) > 0:
            raise SaneError(
                f"{subject} needs {format_size(lacking)} more memory than is allowed.\n"
                f"Raise --memory to {format_size(1.05 * (self._memory + lacking)).replace(' ', '')}{mend}."
            )

    def open_workers(self, most: int, least_memory: float, *, apart: bool = False) -> Workers:
        """Up to `most`, unless the user named a number, each with room for a training of `least_memory`.

        Workers that are kept `apart` from this process are not slowed by what it does meanwhile.
        """
        if self._ray is not None:
            cluster = Cluster(self._ray, self.device)
            return Workers(self._workers or cluster.size, cluster=cluster)
        count = self._workers or min(self._cores, most, int(self.training_memory() / least_memory))
        others = count if apart and count > 1 else count - 1
        small = self.device.type == "cpu" and self._graph_bytes < _LARGEST_COPY
        if small and self.training_memory(1 + others) > 2 * count * least_memory:
            self._processes = 1 + others
        return Workers(count, max(self._cores // count, 1), processes=self._processes - 1)

    def memory_each(self, workers: Workers) -> float:
        """Bytes for one training. A cluster's machines are taken to be like this one."""
        return self.training_memory(self._processes) / (workers.count if self._ray is None else self._cores)
