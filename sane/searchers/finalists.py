"""The end of a search on samples: the best candidates train on the whole graph, and exact inference picks one."""

import math
from dataclasses import replace

from sane.searchers.bench import Job
from sane.searchers.cost import CostModel
from sane.searchers.finals import Ensemble, ensemble_of, trained
from sane.searchers.records import Trial
from sane.searchers.scale import plain_network
from sane.searchers.search import Search
from sane.searchers.trainer import Trainer, inputs_key
from sane.space.architecture import Architecture
from sane.training.loop import Patience

FINALISTS = 2
_LEAST_EPOCHS = 300  # of a plain GCN: about one pass over a million nodes
_STRIDE = 10
_PATIENCE = Patience(10 * _STRIDE, share=0.5)


def whole_training(costs: CostModel, trainer: Trainer) -> float:
    """Counted seconds that a plan gives to each finalist. Further labels teach less and less, hence the root."""
    epochs_a_pass = len(trainer.problem.train.rows) / (trainer.limit or math.inf)
    return max(math.sqrt(_LEAST_EPOCHS * epochs_a_pass), _LEAST_EPOCHS) * costs.of(plain_network(trainer)).epoch


def whole_job(search: Search, architecture: Architecture, repeat: int) -> Job:
    """From a seed that the search did not use, so that it never starts from a checkpoint that a kill would lose."""
    lab = search.lab
    epochs = whole_training(lab.costs, lab.trainer) / lab.costs.of(architecture).epoch
    job = search.job(architecture, repeat=1 + repeat)
    return replace(job, epochs=_STRIDE * math.ceil(epochs / _STRIDE), patience=_PATIENCE, stride=_STRIDE)


def finalists_beside(search: Search, winner: Trial) -> list[Trial]:
    return [winner, *(trial for trial in search.ranked() if trial is not winner)][:FINALISTS]


def best_on_the_whole(search: Search, winner: Trial, seconds: float) -> tuple[Job, Ensemble]:
    lab, finalists = search.lab, finalists_beside(search, winner)
    jobs = {whole_job(search, trial.architecture, 0): trial for trial in finalists}
    seconds -= sum(lab.costs.of_inference(trial.architecture).seconds for trial in finalists[1:])
    wanted = {inputs_key(trial.architecture) for trial in finalists}
    for trial in search.trials:
        if inputs_key(trial.architecture) not in wanted:
            lab.trainer.forget_inputs(trial.architecture)
    lab.listener.stage("Training the finalists on the whole graph")
    kept = trained(lab, list(jobs), seconds, use_up=True)
    lab.listener.stage("Judging the finalists by exact inference")
    ensembles = {job: ensemble_of(lab, [job]) for job in kept}
    for job, ensemble in ensembles.items():
        (score,) = ensemble.predictions.judged(lab.trainer.task, lab.trainer.problem)
        jobs[job].confirmed_merit = score.merit - jobs[job].handicap
    return max(ensembles.items(), key=lambda pair: jobs[pair[0]].confirmed_merit or 0.0)
