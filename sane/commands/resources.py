"""Sharing the cores and the memory among a command's trainings."""

import shutil
import tempfile

import torch

from sane.commands.options import Options
from sane.data.dataset import Problem
from sane.data.wording import format_size
from sane.errors import SaneError
from sane.sampling.sampler import is_large
from sane.storage.arrays import is_mapped
from sane.training.cluster import Cluster
from sane.training.machine import device_named, return_large_blocks, total_memory
from sane.training.team import processes_here
from sane.training.workers import Workers

_MEMORY_SHARE = 0.6
_LIBRARY_BYTES = 450e6  # torch and the rest, in each process
_LARGEST_COPY = 500e6  # bytes; a larger graph's epochs are long enough for threads, which share it


class Resources:
    def __init__(self, problem: Problem, options: Options) -> None:
        self.device, self._workers, self._ray = device_named(options.device), options.workers, options.ray
        self.cores, self._processes, self._kept = torch.get_num_threads(), 1, 0.0
        self._memory = (options.memory or _MEMORY_SHARE * total_memory(self.device)) / processes_here()
        graph = problem.graph
        numbers, entries, links = graph.features.numbers.nbytes, graph.features.indicators.nnz, graph.links.nnz
        if is_large(graph):  # read in place, beside its ids and labels
            return_large_blocks()
            links *= 1 + 2 * graph.directed + 2 * problem.inductive  # reversed, both ways, and with nodes held out
            self._graph_bytes = (
                numbers * (not is_mapped(graph.features.numbers)) + 8 * (entries + links) + 80 * graph.node_count
            )
        else:  # held reordered, transposed and normalised, for the training and the validation rows
            self._graph_bytes = 3 * numbers + 40 * entries + 80 * links
        self._is_shared = is_large(graph) or self._graph_bytes > _LARGEST_COPY or self.device.type != "cpu"

    def training_memory(self, processes: int = 1) -> float:
        """Bytes that the trainings share."""
        return self._memory - processes * (self._graph_bytes + (_LIBRARY_BYTES if self.device.type == "cpu" else 0))

    def check_room(self, needed: float, subject: str, mend: str | None = None) -> None:
        if (lacking := needed - self.training_memory()) > 0:
            allowed, total = (processes_here() * each for each in (self._memory, self._memory + lacking))
            enough = format_size(1.1 * total).replace(" ", "")
            more = f"Raise --memory to {enough}" if 1.1 * total < total_memory(self.device) else "Use a larger machine"
            raise SaneError(
                f"{subject} needs about {format_size(total)} with the graph, which is more memory than the "
                f"{format_size(allowed)} allowed.\n{more}{f', or {mend}' if mend else ''}."
            )

    def check_disk(self, needed: float) -> None:
        if needed > (free := shutil.disk_usage(folder := tempfile.gettempdir()).free):
            raise SaneError(
                f"Predicting needs about {format_size(needed)} in {folder}, which has {format_size(free)} free.\n"
                "Set TMPDIR to a folder on a disk with more room."
            )

    def open_workers(self, most: int, least_memory: float, kept: float = 0.0, *, apart: bool = False) -> Workers:
        """Up to `most` on this machine, each with `least_memory` beside what is `kept` for all.

        Workers that are `apart` from this process are not slowed by what it does meanwhile.
        """
        self._kept = kept
        if self._ray is not None:
            cluster = Cluster(self._ray, self.device)
            return Workers(self._workers or cluster.size, cluster=cluster)
        fitting = max(int((self.training_memory() - kept) / least_memory), 1)
        count = min(self._workers or min(self.cores, fitting), most)
        if count > fitting:
            self.check_room(kept + count * least_memory, f"Training on {count} workers", f"give --workers {fitting}")
        others = count if apart and count > 1 else count - 1
        if not self._is_shared and self.training_memory(1 + others) > 2 * count * least_memory:
            self._processes = 1 + others
        return Workers(count, max(self.cores // count, 1), processes=self._processes - 1)

    def memory_each(self, workers: Workers) -> float:
        """Bytes for one training. A cluster's machines are taken to be like this one."""
        return (self.training_memory(self._processes) - self._kept) / (self.cores if self._ray else workers.count)
