"""What every command shares: claiming its folder, and resuming from the journal there."""

import hashlib
import json
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, TypeVar

import sane
from sane.commands.options import Options
from sane.commands.resources import Resources
from sane.data.dataset import Dataset
from sane.errors import SaneError
from sane.runs.fingerprint import fingerprint
from sane.runs.folder import claimed, is_finished
from sane.sampling.sampler import is_large
from sane.searchers.cost import CostModel
from sane.searchers.listener import Listener
from sane.searchers.ranking_trainer import RankingTrainer
from sane.searchers.scale import fitted, narrowed
from sane.searchers.trainer import Trainer, inputs_key
from sane.space.architecture import NONE, Architecture
from sane.space.space import Space
from sane.storage.journal import Journal
from sane.tasks.node import task_for
from sane.training.team import team_size

Result = TypeVar("Result")


@dataclass(frozen=True)
class Destination:
    """`folder`, or a folder under `parent` named after the command; with neither, a temporary one."""

    folder: Path | None = None
    parent: Path | None = None


class Command(ABC, Generic[Result]):
    def __init__(
        self, dataset: Dataset, options: Options, plugins: Mapping[str, str], listener: Listener, started: float
    ) -> None:
        ranks = dataset.problem.target.kind == "ranking"
        if options.refit is None:  # a recommender should know the latest links
            options = options.model_copy(update={"refit": ranks})
        self.dataset, self.options, self.listener, self.started = dataset, options, listener, started
        self.task, self.resources = task_for(dataset.problem), Resources(dataset.problem, options)
        self.trainer = (RankingTrainer if ranks else Trainer)(dataset.problem, self.task, self.resources.device)
        self.costs = CostModel(self.trainer)
        self._plugins = dict(plugins)

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """What, beside the data and the options, sets this command apart: plain JSON values."""

    @abstractmethod
    def fill(self, folder: Path, manifest: dict[str, Any], journal: Journal) -> None:
        """Do the work, and write result.json last."""

    @abstractmethod
    def open_result(self, folder: Path, temporary: object) -> Result:
        """`temporary` is whatever would delete the folder."""

    @abstractmethod
    def check(self) -> None:
        """Raise for whatever cannot work, before the folder is touched."""

    def execute(self, destination: Destination) -> Result:
        given: dict[str, Any] = {"data": fingerprint(self.dataset), "plugins": self._plugins}
        given |= {"sample": list(self.trainer.sample)} if self.trainer.sample else {}
        command = self.identity() | given | self.options.identity()
        folder, temporary = destination.folder, None
        if folder is None and destination.parent is not None:
            digest = hashlib.sha256(json.dumps(command).encode()).hexdigest()[:8]
            folder = destination.parent / f"{re.sub(r'[^A-Za-z0-9_]+', '-', self.dataset.name)[:40]}-{digest}"
        if folder is None:
            temporary = tempfile.TemporaryDirectory(prefix="sane-")
            folder = Path(temporary.name)
        if is_finished(folder, command):
            self.listener.note(f"This command has already finished in {folder}.")
        else:
            self._fill(folder, {"command": command, "plugins": list(self._plugins), **self._understood()})
        return self.open_result(folder, temporary)

    def _understood(self) -> dict[str, Any]:
        dataset, graph = self.dataset, self.dataset.problem.graph
        data = {
            "sizes": graph.sizes,
            "directed": graph.directed,
            "weighted": graph.weighted,
            "outputs": dataset.problem.target.names,
            "id_column": dataset.id_column,
            "summary": dataset.summary,
            "encoding": dataset.encoding,
        }
        return {"task": self.task.to_dict(), "data": data}

    def _fill(self, folder: Path, manifest: dict[str, Any]) -> None:
        for line in self.dataset.summary:
            self.listener.note(line)
        self.check()
        with claimed(folder, manifest):
            journal = Journal(folder / "journal.jsonl")
            if journal.entries:
                self.listener.note(f"Resuming the unfinished run in {folder}.")
            self.fill(folder, manifest, journal)

    def fit_to_the_graph(self) -> None:
        """Search on samples, if the whole graph is too much for the memory or the time."""
        if team_size() > 1:
            raise SaneError("Only `sane train` runs under torchrun.\nTo search in parallel, use --workers or --ray.")
        trainer = fitted(self.trainer, self.costs, self.resources.training_memory(), self.options.budget)
        if trainer is not self.trainer:
            self.trainer, self.costs = trainer, CostModel(trainer)

    def smallest(self, space: Space) -> Architecture:
        return narrowed(space, self.trainer).closest({"depth": 2, "width": 32, "heads": 1})[0]

    def kept_for(self, architecture: Architecture) -> float:
        """Bytes that all its trainings share. On a small graph, the usual ones are counted as part of the graph."""
        problem = self.dataset.problem
        if not is_large(problem.graph) and inputs_key(architecture)[-1] == NONE:
            return 0.0
        inputs = self.costs.of_inputs(architecture).memory * (1 + 2 * problem.inductive + bool(self.options.refit))
        return inputs + self.costs.of_sampler(architecture).memory

    def memory_for(self, architecture: Architecture) -> float:
        """Bytes to train it, and then to predict with it."""
        predicting = self.costs.of_inference(architecture).memory if is_large(self.dataset.problem.graph) else 0
        return self.kept_for(architecture) + max(self.costs.of(architecture).memory, predicting)

    def provenance(self) -> dict[str, Any]:
        """The part of result.json that every command has."""
        return {
            "dataset": self.dataset.name,
            "level": self.dataset.problem.graph.level,
            "metric": self.task.metric,
            "seed": self.options.seed,
            "split": self.dataset.split,
            "versions": {"sane": sane.__version__} | {name: version(name) for name in ("torch", "numpy", "numba")},
        }
