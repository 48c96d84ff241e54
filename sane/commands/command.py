"""What `search` and `train` share: claiming the run folder, and filling it."""

import hashlib
import json
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import sane
from sane.commands.options import Options
from sane.commands.resources import Resources
from sane.data.dataset import Dataset, Problem, joined_labels
from sane.report.findings import Findings
from sane.runs.folder import FORMAT, claimed, fingerprint, is_finished
from sane.runs.members import save_members
from sane.runs.run import Run, averaged
from sane.runs.scoring import decision_rule, scores
from sane.runs.stored_graph import save_graph
from sane.runs.tables import prediction_table, trial_table, write_table
from sane.searchers.cost import CostModel
from sane.searchers.finals import Ensemble, Predictions, refitted
from sane.searchers.lab import Lab
from sane.searchers.listener import Listener
from sane.searchers.records import SlotHistory, Trial
from sane.searchers.trainer import Trainer
from sane.space.architecture import Architecture
from sane.storage.atomic import write_json, write_text
from sane.storage.journal import Journal
from sane.tasks.node import task_for


@dataclass(frozen=True)
class Destination:
    """`folder`, or a folder under `parent` named after the command; with neither, a temporary one."""

    folder: Path | None = None
    parent: Path | None = None


@dataclass
class Product:
    architecture: Architecture
    ensembles: dict[str, Ensemble] = field(default_factory=dict)  # by the folder that each is saved in
    baselines: dict[str, Predictions] = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)
    slots: list[SlotHistory] = field(default_factory=list)


class Command(ABC):
    def __init__(
        self, dataset: Dataset, options: Options, plugins: Mapping[str, str], listener: Listener, started: float
    ) -> None:
        self.dataset, self.options, self.listener, self.started = dataset, options, listener, started
        self.task, self.resources = task_for(dataset.problem), Resources(dataset.problem.graph, options)
        self.trainer = Trainer(dataset.problem, self.task, self.resources.device)
        self.costs = CostModel(self.trainer)
        self._plugins = dict(plugins)

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """What, beside the data and the options, sets this command apart: plain JSON values."""

    @abstractmethod
    def headings(self) -> dict[str, str | None]:
        """result.json's `searcher` and `space`."""

    @abstractmethod
    def open_lab(self, journal: Journal) -> Lab: ...

    @abstractmethod
    def produce(self, lab: Lab) -> Product: ...

    @abstractmethod
    def check(self) -> None:
        """Raise for whatever cannot work, before the folder is touched."""

    def execute(self, destination: Destination) -> Run:
        given = {"data": fingerprint(self.dataset), "plugins": self._plugins}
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
        return Run(folder, self.options.device, temporary)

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
            save_graph(folder / "graph.safetensors", self.dataset.problem.graph, self.dataset.ids)
            lab = self.open_lab(journal)
            with lab.workers:
                product = self.produce(lab)
                self._write(folder, manifest, product, lab)

    def _write(self, folder: Path, manifest: dict[str, Any], product: Product, lab: Lab) -> None:
        from sane.report.page import render_page

        dataset, winner = self.dataset, product.ensembles.get("members")
        scored: dict[str, Any] = {"validation": None, "test": None, "baselines": {}}
        answers = None
        if winner is not None:
            scored, answers = scores(self.task, dataset, winner.predictions, product.baselines)
        saved = {name: self._write_ensemble(folder, name, each, lab) for name, each in product.ensembles.items()}
        product.architecture.save(folder / "architecture.json")
        if product.trials:
            write_table(trial_table(product.trials, product.architecture), folder / "trials.csv")
        numbers, late = self.trainer.pipeline.widths(product.architecture.scaling, product.architecture.inputs)
        channels = [numbers + dataset.problem.graph.features.indicators.shape[1], late]
        write_json(folder / "run.json", {"format": FORMAT, **manifest, "channels": channels, "ensembles": saved})
        result = {
            "dataset": dataset.name,
            "metric": self.task.metric,
            **scored,
            **self.headings(),
            "trials": len(product.trials),
            "seconds": lab.elapsed(),
            "seed": self.options.seed,
            "split": dataset.split,
            "refit": self.options.refit,
            "versions": {"sane": sane.__version__} | {name: version(name) for name in ("torch", "numpy", "numba")},
        }
        curves = [course.curve for course in winner.courses] if winner else []
        findings = Findings(
            dataset.summary,
            dataset.problem.target,
            product.architecture,
            result,
            product.trials,
            product.slots,
            curves,
            answers,
        )
        write_text(folder / "report.html", render_page(findings))
        write_json(folder / "result.json", result | {"seconds": round(lab.elapsed(), 2)})

    def _write_ensemble(self, folder: Path, name: str, ensemble: Ensemble, lab: Lab) -> dict[str, Any]:
        dataset, members = self.dataset, ensemble.members
        rule = decision_rule(self.task, dataset, ensemble.predictions)
        if self.options.refit:
            self.listener.stage("Refitting on all known labels")
            trainer = Trainer(_with_all_labels(dataset), self.task, self.resources.device)
            members = refitted(lab, trainer, ensemble, self.options.seed)
        save_members(folder / name, members)
        if name == "members":
            predictions = averaged(rule, members, dataset.problem.graph)
            table = prediction_table(predictions, rule, dataset.problem.target, dataset.ids, dataset.id_column)
            write_table(table, folder / "predictions.csv")
        return {"size": len(members), "task": rule.to_dict()}


def _with_all_labels(dataset: Dataset) -> Problem:
    """A class that only the test split has stays out, as the networks have no output for it."""
    problem = dataset.problem
    known = joined_labels(*(part for part in (problem.train, problem.validation, dataset.test) if part is not None))
    if problem.target.kind == "classification":
        known = known.take(known.values >= 0)
    return replace(problem, train=known, inductive=False)
