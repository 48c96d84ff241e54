"""What `search` and `train` share: filling a run folder."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sane.commands.command import Command
from sane.data.dataset import Dataset, Problem
from sane.report.findings import Findings
from sane.runs.folder import FORMAT, SCRATCH
from sane.runs.members import save_members
from sane.runs.recommending import Recommender, is_listed_unasked, save_pairs
from sane.runs.run import Run, averaged_chunks
from sane.runs.scoring import decision_rule, scores
from sane.runs.stored_graph import save_graph
from sane.runs.tables import prediction_rows, row_names, trial_table, write_rows, write_table
from sane.sampling.sampler import is_large
from sane.searchers.checkpoints import Checkpoints
from sane.searchers.finals import Ensemble, Predictions, refitted
from sane.searchers.importance import relation_importance
from sane.searchers.lab import Lab
from sane.searchers.records import SlotHistory, Trial
from sane.space.architecture import Architecture
from sane.storage.atomic import write_json, write_text
from sane.storage.journal import Journal
from sane.tasks.ranking import with_links

_RELATIONS_SHARE = 0.015  # of a budget, for finding which relations matter


@dataclass
class Product:
    architecture: Architecture
    ensembles: dict[str, Ensemble] = field(default_factory=dict)  # by the folder that each is saved in
    baselines: dict[str, Predictions] = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)
    slots: list[SlotHistory] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # baselines, with the reason


class RunCommand(Command[Run]):
    @abstractmethod
    def headings(self) -> dict[str, Any]:
        """result.json's `searcher` and `space`."""

    @abstractmethod
    def open_lab(self, journal: Journal, checkpoints: Checkpoints) -> Lab: ...

    @abstractmethod
    def produce(self, lab: Lab) -> Product: ...

    def open_result(self, folder: Path, temporary: object) -> Run:
        return Run(folder, self.options.device, temporary)

    def fill(self, folder: Path, manifest: dict[str, Any], journal: Journal) -> None:
        save_graph(folder / "graph.safetensors", self.dataset.problem.graph, self.dataset.ids, self.dataset.origin)
        lab = self.open_lab(journal, Checkpoints(folder / SCRATCH))
        with lab.workers:
            self._write(folder, manifest, self.produce(lab), lab)

    def _write(self, folder: Path, manifest: dict[str, Any], product: Product, lab: Lab) -> None:
        from sane.report.page import render_page

        for note in self.costs.notes(product.architecture):
            self.listener.note(note)
        dataset, winner = self.dataset, product.ensembles.get("members")
        # A refit must end by a budget's deadline, and scoring has its time after that. It reads the earlier models.
        saved = {name: self._write_ensemble(folder, name, each, lab) for name, each in product.ensembles.items()}
        scored: dict[str, Any] = {"validation": None, "test": None, "baselines": {}}
        answers = None
        if winner is not None:
            scored, answers = scores(self.task, dataset, winner.predictions, product.baselines)
            if losses := self._relation_losses(winner):
                scored["relations"] = [{"name": name, "loss": loss} for name, loss in losses.items()]
        product.architecture.save(folder / "architecture.json")
        if product.trials:
            write_table(trial_table(product.trials, product.architecture), folder / "trials.csv")
        widths = self.trainer.pipeline.widths(product.architecture.scaling, product.architecture.inputs)
        channels = [widths.early, widths.late]
        write_json(folder / "run.json", {"format": FORMAT, **manifest, "channels": channels, "ensembles": saved})
        result = self.provenance() | scored | self.headings()
        result |= {"left_out": product.left_out} if product.left_out else {}
        result |= {"trials": len(product.trials), "seconds": lab.elapsed(), "refit": self.options.refit}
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

    def _relation_losses(self, winner: Ensemble) -> dict[str, float]:
        """Each costs a pass over the graph, which is too dear on a large one, or with an alignment's balancing."""
        problem, seconds = self.dataset.problem, _RELATIONS_SHARE * (self.options.budget or math.inf)
        if problem.graph.level == "alignment" or is_large(problem.graph):
            return {}
        return relation_importance(problem, self.task, winner.members, seconds)

    def _write_ensemble(self, folder: Path, name: str, ensemble: Ensemble, lab: Lab) -> dict[str, Any]:
        dataset, members, problem = self.dataset, ensemble.members, self.dataset.problem
        rule = decision_rule(self.task, dataset, ensemble.predictions)
        if self.options.refit:
            self.listener.stage("Refitting on all known labels")
            problem = _with_all_labels(dataset)
            trainer = type(self.trainer)(problem, self.task, self.resources.device, self.trainer.sample)
            members = refitted(lab, trainer, ensemble, self.options.seed)
        save_members(folder / name, members)
        if name == "members":
            self.listener.stage("Writing the predictions")
            if rule.kind == "ranking":
                known = dataset.known_labels
                self._write_lists(folder, Recommender(members, problem.graph, dataset.ids, problem.train, known))
            else:
                chunks = averaged_chunks(rule, members, problem.graph, threads=self.resources.cores)
                names = row_names(problem.graph, dataset.ids, dataset.id_column)
                write_rows(prediction_rows(chunks, rule, problem.target, names), folder / "predictions.csv")
        return {"size": len(members), "task": rule.to_dict()}

    def _write_lists(self, folder: Path, recommender: Recommender) -> None:
        save_pairs(folder, recommender.fitted, recommender.taken)
        if caveat := recommender.caveat():
            self.listener.note(caveat)
        if is_listed_unasked(recommender.graph, recommender.taken):
            write_rows(recommender.lists(), folder / "predictions.csv")
        else:
            self.listener.note("So predictions.csv is left out. Use `sane predict` with --pairs, or with --top.")


def _with_all_labels(dataset: Dataset) -> Problem:
    """A class that only the test split has stays out, as the networks have no output for it."""
    problem, known = dataset.problem, dataset.known_labels
    if problem.target.kind == "ranking":
        return replace(problem, graph=with_links(problem.graph, known), train=known)
    if problem.target.kind == "classification":
        known = known.take(known.values >= 0)
    return replace(problem, train=known, inductive=False)
