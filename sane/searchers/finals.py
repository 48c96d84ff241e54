"""The final trainings of one architecture, and their calibration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from sane.data.dataset import Labels, Problem
from sane.errors import SaneError
from sane.features.member import Member, outputs
from sane.features.rankers import scorers_of
from sane.searchers.bench import Job
from sane.searchers.lab import Lab, Limits
from sane.searchers.trainer import Trainer
from sane.space.architecture import Architecture
from sane.tasks.held_out import pair_matrix, validation_of
from sane.tasks.node import Score, Task
from sane.training.loop import Checkpoint, Course

_LEFT_UNUSED = 0.02  # the share of a budget that is not worth another pass
_SHARPNESS = np.geomspace(1 / 8, 32, 49)


@dataclass(frozen=True, eq=False)
class Predictions:
    """A matrix for each model: of the validation rows, and of `Problem.test_rows`.

    A ranking has a `Scorer` for each model instead, which serves any pairs, so its `test` is empty.
    """

    validation: list[Any]
    test: list[np.ndarray]
    settings: dict[str, Any] = field(default_factory=dict)  # those that tuning chose for a baseline

    def judged(self, task: Task, problem: Problem) -> list[Score]:
        """Each model, on validation."""
        truth: Any = validation_of(problem).sampled() if task.kind == "ranking" else problem.validation.values
        return [task.score(each, truth) for each in self.validation]


@dataclass(frozen=True, eq=False)
class Ensemble:
    members: list[Member]
    predictions: Predictions
    courses: list[Course]
    sharpness: float  # the calibration, already applied to the members' heads


def shared_time(lab: Lab, seconds: float, jobs: int) -> Limits:
    """An equal part of `seconds` for each wave of jobs."""
    return Limits(seconds, seconds / max(math.ceil(jobs / lab.workers.count), 1))


def trained(lab: Lab, jobs: Sequence[Job], seconds: float = math.inf, *, use_up: bool = False) -> list[Job]:
    """Run the jobs, and return those worth keeping. To `use_up` the time, go on past early stopping."""
    began = lab.elapsed()
    outcomes = lab.run(jobs, shared_time(lab, seconds, sum(not lab.is_done(job) for job in jobs)), needed=True)
    jobs = [job for job, outcome in zip(jobs, outcomes, strict=True) if outcome.error is None]
    if not jobs:
        mends = "If it diverged, lower the learning rate or add a norm; if memory ran out, make it smaller."
        raise SaneError(f"Training failed: {outcomes[0].error}\n{mends}")
    finished = [job for job in jobs if lab.is_done(job)]
    left = seconds - (lab.elapsed() - began)
    if use_up and _LEFT_UNUSED * lab.elapsed() < left < math.inf:
        lab.extend(jobs, shared_time(lab, left, len(jobs)))
    # A model that the time cut off long before its best would only spoil the others.
    needed = max((lab.checkpoint(job).course for job in jobs), key=lambda course: course.best.merit).best_epoch
    return [job for job in jobs if job in finished or lab.checkpoint(job).course.epoch >= needed / 2]


def ensemble_of(lab: Lab, jobs: Sequence[Job]) -> Ensemble:
    return ensemble_from(lab.trainer, jobs[0].architecture, [lab.checkpoint(job) for job in jobs])


def ensemble_from(trainer: Trainer, architecture: Architecture, checkpoints: Sequence[Checkpoint]) -> Ensemble:
    """The checkpoints' best networks, calibrated together on the validation rows."""
    task, problem, courses = trainer.task, trainer.problem, [checkpoint.course for checkpoint in checkpoints]
    training, members = trainer.start(architecture, 0), []
    for checkpoint in checkpoints:
        training.resume(checkpoint)
        members.append(trainer.member(architecture, training))
    if task.kind == "ranking":
        scorers = scorers_of(members, problem.graph, pair_matrix(problem.graph, problem.train))
        return Ensemble(members, Predictions(scorers, []), courses, 1.0)
    rows, count = problem.held_out_rows, len(problem.validation.rows)
    held_out = outputs(members, problem.graph, rows=rows)
    logits = [each[:count] for each in held_out]
    if problem.inductive:  # validation does not see the test nodes
        exact = trainer.sampled(None).start(architecture, 0).validation
        logits = [exact.logits(member.network) for member in members]
    sharpness = _best_sharpness(task, logits, problem.validation)
    for member in members:
        member.network.scale_logits(sharpness)
    test = [task.predictions(each[count:] * sharpness) for each in held_out]
    predictions = Predictions([task.predictions(each * sharpness) for each in logits], test)
    return Ensemble(members, predictions, courses, sharpness)


def _best_sharpness(task: Task, logits: Sequence[Tensor], validation: Labels) -> float:
    """The inverse temperature under which the ensemble finds the validation labels likeliest."""
    if task.kind == "regression":
        return 1.0
    rows = slice(None, None, 1 + logits[0].numel() // 50_000)  # plenty for one number
    truth = task.truth(validation.values[rows])
    # Platt's doubt: n labels, even if all are predicted right, cannot justify more certainty than this.
    doubt = 1 / (len(truth) + 2)
    wanted = np.where(truth, 1 - doubt, doubt / (truth.shape[1] - 1 if task.kind == "classification" else 1))

    def surprise(sharpness: float) -> float:
        mean = np.mean([task.predictions(each[rows] * sharpness) for each in logits], axis=0)
        absent = 0 if task.kind == "classification" else (1 - wanted) * np.log(1 - mean + 1e-12)
        return -(wanted * np.log(mean + 1e-30) + absent).sum()

    return float(min(_SHARPNESS, key=surprise))


def refitted(lab: Lab, trainer: Trainer, ensemble: Ensemble, seed: int) -> list[Member]:
    """Each member trained anew by `trainer`, for as many epochs as served it best, keeping its calibration.

    No validation could tell a half-trained model from a good one, so a late budget drops members, not epochs.
    """
    architecture = ensemble.members[0].architecture
    cost = lab.costs.of(architecture).epoch * trainer.steps(architecture) / lab.trainer.steps(architecture)

    def refit(index: int) -> Member | None:
        epochs = ensemble.courses[index].best_epoch
        if index and lab.allowance.is_timed and lab.allowance.left() < epochs * cost * lab.workers.count:
            return None
        training = trainer.start(architecture, seed + index)
        # Validating only at the end makes the last epoch the best: the validation rows are now trained on.
        training.run(epochs, None, stride=epochs, go_on=lab.bench.go_on_for(math.inf, training))
        member = trainer.member(architecture, training)
        if ensemble.sharpness != 1:
            member.network.scale_logits(ensemble.sharpness)
        return member

    return [member for member in lab.workers.map(refit, range(len(ensemble.members))) if member is not None]
