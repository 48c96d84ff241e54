"""`train`: fit one architecture, from one seed or several."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sane.commands.command import Destination
from sane.commands.run_command import Product, RunCommand
from sane.errors import SaneError
from sane.runs.run import Run
from sane.sampling.sampler import is_large
from sane.searchers.allowance import Plan
from sane.searchers.bench import Bench, Job
from sane.searchers.checkpoints import Checkpoints
from sane.searchers.finals import ensemble_of, trained
from sane.searchers.lab import Lab
from sane.space.architecture import Architecture
from sane.space.choice import Choice
from sane.storage.journal import Journal
from sane.training.loop import Diverged, Patience, Training
from sane.training.team import Team, is_follower, team_size
from sane.training.workers import Workers

EPOCHS = 2000
PATIENCE = Patience(100, share=0.3)
_LEAST_PATIENCE = 2


class TrainCommand(RunCommand):
    def __init__(self, architecture: Architecture, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.architecture = architecture = self.trainer.playbook.completed(architecture)
        options = self.options
        if refusal := self.trainer.playbook.refusal(architecture):
            raise SaneError(refusal)
        seeds = range(options.seed, options.seed + (1 if options.seeds is None else options.seeds))
        self._jobs = [Job(architecture, seed, options.epochs or EPOCHS, self._patience(), stride=1) for seed in seeds]
        self._team: Team | None = None

    def _patience(self) -> Patience | None:
        if (given := self.options.patience) is not None:
            return Patience(given) if given else None
        if self.architecture.sampler.name == "full":
            return PATIENCE
        epochs = math.ceil(PATIENCE.epochs / self.trainer.stretch(self.architecture))
        return PATIENCE._replace(epochs=max(epochs, _LEAST_PATIENCE))

    def identity(self) -> dict[str, Any]:
        return {"name": "train", "architecture": self.architecture.to_dict()}

    def headings(self) -> dict[str, Any]:
        return {"searcher": None, "space": None, "processes": team_size()}

    def check(self) -> None:
        if not self._jobs:
            raise SaneError("With --seeds 0 there is nothing to train.\nGive 1 or more.")
        if team_size() > 1 and self.trainer.steps(self.architecture) == 1:
            raise SaneError(
                f"An epoch has one batch, which {team_size()} processes cannot share.\n"
                "Give a --sampler with smaller batches, such as neighbor, or run without torchrun."
            )
        mend, neighbor = "lower its width or depth", Choice(name="neighbor")
        with suppress(SaneError):  # its other choices may rule that sampler out
            sampled = self.architecture.replace(sampler=neighbor)
            if self.memory_for(sampled) <= self.resources.training_memory():
                mend = "give --sampler neighbor, which fits"
        self.resources.check_room(self.memory_for(self.architecture), "This training", mend)
        if is_large(self.dataset.problem.graph):
            self.resources.check_disk(self.costs.of_inference(self.architecture).disk)

    def execute(self, destination: Destination) -> Run:
        if team_size() == 1:
            return super().execute(destination)
        self._team = Team(self.resources.device)
        if is_follower():
            self._team.hold(Bench(self.trainer, in_team=True))
            return Run(self._team.follow((Diverged,)), self.options.device)
        run = super().execute(destination)
        self._team.dismiss(run.folder)
        return run

    def open_lab(self, journal: Journal, checkpoints: Checkpoints) -> Lab:
        if self._team is None:
            workers = self.resources.open_workers(
                len(self._jobs), self.costs.of(self.architecture).memory, self.kept_for(self.architecture)
            )
        else:
            workers = Workers(1, self.resources.cores, cluster=self._team)
        plan = _Countdown(self._jobs, workers.count)
        lab = Lab(self.trainer, self.costs, workers, plan, journal, self.listener, self.started, checkpoints)
        lab.bench.in_team = self._team is not None
        return lab

    def produce(self, lab: Lab) -> Product:
        self.listener.stage("Training" if self._team is None else f"Training in {team_size()} processes")
        jobs = trained(lab, self._jobs, math.inf)
        self.listener.stage("Predicting")
        return Product(self.architecture, {"members": ensemble_of(lab, jobs)})


class _Countdown(Plan):
    """Progress towards the earliest end that early stopping allows, counted from where this command began."""

    is_steady = True

    def __init__(self, jobs: Sequence[Job], workers: int) -> None:
        super().__init__(math.inf)
        self._job, self._waves = jobs[0], math.ceil(len(jobs) / workers)
        self._first: float | None = None
        self._latest, self._earlier = 0.0, list[float]()

    def share_done(self, training: Training, part_of_epoch: float) -> float:
        course, patience = training.course, self._job.patience
        now = course.epoch + part_of_epoch
        if now < self._latest - 1:  # the next wave has begun
            self._earlier.append(self._latest)
        self._first, self._latest = now if self._first is None else self._first, now
        stop = (
            math.inf
            if patience is None
            else course.best_epoch + max(patience.epochs, patience.share * course.best_epoch)
        )
        end = max(min(self._job.epochs, stop), now)
        done = sum(self._earlier) + now - self._first
        left = end - now + max(self._waves - len(self._earlier) - 1, 0) * end
        return done / (done + left) if done > 0 else 0.0
