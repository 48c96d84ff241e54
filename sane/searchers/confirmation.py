"""The last word between the closest rivals, from trainings that played no part in finding them.

Many trials against a few hundred validation nodes end up fitting those nodes. So where the split is a random
one, the rivals are trained again with other nodes as validation; otherwise, from other seeds.
"""

from dataclasses import replace
from statistics import fmean

from sane.data.dataset import FOLDS
from sane.searchers.bench import Job
from sane.searchers.records import Trial
from sane.searchers.search import Search

_LEADERS = 3
_STANDARDS = 4  # they were not tuned to the validation nodes, so their scores are the least flattered
_SHARE = 0.3  # of the allowance, with up to _FEW_NODES validation nodes; more nodes leave less to luck
_FEW_NODES = 700


def _rivals(search: Search) -> list[Trial]:
    """Leaders and standard designs in turn, as many as the share affords; none if that is only one."""
    if search.lab.trainer.sample:
        return []  # its finalists are judged on the whole graph
    ranked = search.ranked()
    standards = [trial for trial in ranked if trial.origin == "standard"][:_STANDARDS]
    in_turn = [
        trial
        for place in range(_STANDARDS)
        for group in (ranked[:_LEADERS], standards)
        for trial in group[place : place + 1]
    ]
    share = _SHARE * min(_FEW_NODES / len(search.lab.trainer.problem.validation.rows), 1)
    rivals: list[Trial] = []
    for trial in in_turn:
        if trial not in rivals and _cost(search, [*rivals, trial]) <= share * search.total:
            rivals.append(trial)
    return rivals if len(rivals) > 1 and rivals[0] is ranked[0] else []


def _cost(search: Search, rivals: list[Trial]) -> float:
    return FOLDS * sum(search.full_cost(trial.architecture) for trial in rivals)


def confirmation_cost(search: Search) -> float:
    return _cost(search, _rivals(search))


def _job(search: Search, trial: Trial, repeat: int) -> Job:
    problem = search.lab.trainer.problem
    refold = problem.random_split and len(problem.train.rows) >= FOLDS
    return replace(search.job(trial.architecture, repeat=repeat + 1), fold=repeat if refold else None)


def confirmed(search: Search) -> Trial:
    if not (rivals := _rivals(search)):
        return search.winner()
    search.lab.listener.stage(f"Training the closest {len(rivals)} rivals again")
    jobs = [_job(search, trial, repeat) for repeat in range(FOLDS) for trial in rivals]
    outcomes = search.lab.run(jobs, search.limits(search.spare()))
    ended = [
        each.converged or each.error or each.epochs == job.epochs for job, each in zip(jobs, outcomes, strict=True)
    ]
    rounds = [slice(start, start + len(rivals)) for start in range(0, len(jobs), len(rivals))]
    # A round that time cut short would favour whoever went first.
    whole = [outcomes[part] for part in rounds if all(ended[part])]
    if not whole:
        return search.winner()
    for index, trial in enumerate(rivals):
        trial.confirmed_merit = fmean(each[index].rank for each in whole) - trial.handicap
    return max(rivals, key=lambda trial: trial.confirmed_merit or 0.0)
