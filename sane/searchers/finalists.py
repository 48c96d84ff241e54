"""The end of a search on samples: the best candidates train on the whole graph, and exact inference picks one."""

import math
from dataclasses import replace

import numpy as np

from sane.searchers.bench import Job
from sane.searchers.cost import CostModel
from sane.searchers.finals import Ensemble, ensemble_of, trained
from sane.searchers.records import Trial
from sane.searchers.scale import plain_network
from sane.searchers.search import Search
from sane.searchers.trainer import Trainer
from sane.space.architecture import Architecture
from sane.training.loop import Patience

FINALISTS = 2
_FEWEST_PASSES = 1.5  # over all training nodes, at a plain GCN's cost
_LEAST_EPOCHS = 600  # of a plain GCN, however few nodes there are
_STRIDE = 10


def _epochs_a_pass(trainer: Trainer) -> float:
    return len(trainer.problem.train.rows) / (trainer.limit or math.inf)


def whole_training(costs: CostModel, trainer: Trainer) -> float:
    """Counted seconds that a plan gives to each training on the whole graph."""
    return max(_FEWEST_PASSES * _epochs_a_pass(trainer), _LEAST_EPOCHS) * costs.of(plain_network(trainer)).epoch


def whole_job(search: Search, architecture: Architecture, repeat: int) -> Job:
    """From a seed that the search did not use, so that it never starts from a checkpoint that a kill would lose."""
    lab = search.lab
    epochs = whole_training(lab.costs, lab.trainer) / lab.costs.of(architecture).epoch
    patience = Patience(max(math.ceil(_epochs_a_pass(lab.trainer)), 10 * _STRIDE), share=0.3)
    job = search.job(architecture, repeat=1 + repeat)
    return replace(job, epochs=_STRIDE * math.ceil(epochs / _STRIDE), patience=patience, stride=_STRIDE)


def best_on_the_whole(search: Search, winner: Trial, seconds: float) -> tuple[Job, Ensemble]:
    lab = search.lab
    finalists = [winner, *(trial for trial in search.ranked() if trial is not winner)][:FINALISTS]
    jobs = {whole_job(search, trial.architecture, 0): trial for trial in finalists}
    seconds -= sum(lab.costs.of_inference(trial.architecture).seconds for trial in finalists[1:])
    lab.listener.stage("Training the finalists on the whole graph")
    kept = trained(lab, list(jobs), seconds, use_up=True)
    lab.listener.stage("Judging the finalists by exact inference")
    ensembles = {job: ensemble_of(lab, [job]) for job in kept}
    for job, ensemble in ensembles.items():
        predictions = np.mean(ensemble.predictions.validation, axis=0)
        jobs[job].confirmed_merit = lab.trainer.task.score(predictions, lab.trainer.problem.validation.values).merit
    return max(ensembles.items(), key=lambda pair: jobs[pair[0]].confirmed_merit or 0.0)
