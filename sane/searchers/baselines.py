"""What the winner is compared with: on the same split, by the same trainer, and tuned on validation."""

from dataclasses import replace
from statistics import fmean

import numpy as np

from sane.features.trees import boosted_trees
from sane.searchers.bench import Bench
from sane.searchers.ceilings import Ceilings
from sane.searchers.finals import Predictions, ensemble_of, trained
from sane.searchers.playbooks.node import Rival
from sane.searchers.scale import USEFUL_EPOCHS, plain_network, standard_space
from sane.searchers.search import Search
from sane.space.architecture import Architecture
from sane.storage.arrays import release_pages

_SHARES = {"sgc": 0.04, "trees": 0.05, "ranking": 0.12, "blind": 0.05}  # of the allowance
_LEAST_FOR_RANKING = 25.0  # counted seconds, without a budget; on a small graph they take only a part
_OVERRUN = 1.5  # times its counted seconds, for a baseline under a budget
_TREES_COST = 2.0  # counted seconds: they bound their own work


def fit_baselines(search: Search, seeds: int, left_out: dict[str, str]) -> dict[str, Predictions]:
    """Those of a ranking that do not suit it are added to `left_out`, with the reason."""
    lab = search.lab
    lab.listener.stage("Training the baselines")
    standard = replace(search, space=standard_space(lab.trainer), trials=[], ceilings=Ceilings())
    if lab.trainer.task.kind == "ranking":
        return _of_ranking(standard, seeds, left_out)
    return _of_labels(standard, seeds)


def best_blind(search: Search, baseline: Predictions) -> Predictions:
    """The search's best type-blind trial, if it validates better: types must not get the credit for tuning."""
    lab, trainer = search.lab, search.lab.trainer
    trial = next((trial for trial in search.ranked() if trial.architecture.is_blind), None)
    merit = fmean(score.merit for score in baseline.judged(trainer.task, trainer.problem))
    if trial is None or trial.merit <= merit or trainer.sample:
        return baseline
    seconds = search.limits(_SHARES["blind"] * search.total).batch
    found = ensemble_of(lab, trained(lab, [search.job(trial.architecture)], seconds)).predictions
    return found if found.judged(trainer.task, trainer.problem)[0].merit > merit else baseline


def _networks(search: Search, seeds: int) -> dict[str, Predictions]:
    tuned = {name: _tuned_network(search, rival, seeds) for name, rival in search.lab.trainer.playbook.rivals().items()}
    return {name: predictions for name, predictions in tuned.items() if predictions is not None}


def _of_ranking(search: Search, seeds: int, left_out: dict[str, str]) -> dict[str, Predictions]:
    from sane.rivals.catalogue import lineup

    lab = search.lab
    share = max(_SHARES["ranking"] * search.total, 0 if lab.allowance.is_timed else _LEAST_FOR_RANKING)
    allowances, reasons = lineup(lab.trainer.problem, share)
    left_out.update(reasons)
    futures = {}
    for name, allowance in allowances.items():
        seconds = search.limits(_OVERRUN * allowance).batch * lab.workers.count
        limits = allowance, seconds, search.memory
        futures[name] = lab.workers.submit(lab.workers.delegate, _rival, name, search.seed, *limits)
    networks, tuned = _networks(search, seeds), {name: future.result() for name, future in futures.items()}
    lab.allowance.charge(sum(cost for _, cost in tuned.values()))
    return {name: predictions for name, (predictions, _) in tuned.items()} | networks


def _rival(
    bench: Bench, name: str, seed: int, allowance: float, seconds: float, memory: float
) -> tuple[Predictions, float]:
    """And its counted seconds."""
    from sane.rivals.catalogue import fit_rival

    tuned = fit_rival(name, bench.trainer.problem, seed, allowance, seconds, memory)
    return Predictions([tuned.scorer], [], tuned.settings), tuned.cost


def _of_labels(search: Search, seeds: int) -> dict[str, Predictions]:
    lab, problem = search.lab, search.lab.trainer.problem
    rows, count = problem.held_out_rows, len(problem.validation.rows)
    seconds = search.limits(_SHARES["trees"] * search.total).batch * lab.workers.count
    trees = lab.workers.submit(lab.workers.delegate, _trees, search.seed, seconds, rows)
    networks = _networks(search, seeds)
    typical = np.array(lab.trainer.task.typical)
    tables = {"trivial": np.broadcast_to(typical, (len(rows), len(typical))), "trees": trees.result()}
    lab.allowance.charge(_TREES_COST)
    if lab.trainer.sample and problem.graph.level == "node" and (sgc := _tuned_sgc(search, seeds)):
        networks["sgc"] = sgc
    others = {name: Predictions([table[:count]], [table[count:]]) for name, table in tables.items()}
    return others | networks


def _trees(bench: Bench, seed: int, seconds: float, rows: np.ndarray) -> np.ndarray:
    predictions = boosted_trees(bench.trainer.problem, seed, seconds, rows, bench.trainer.playbook.table)
    release_pages(bench.trainer.problem.graph.features.numbers)
    return predictions


def _tuned_network(search: Search, rival: Rival, seeds: int) -> Predictions | None:
    designs = [search.cut_to_fit(each)[0] for each in rival.designs]
    return _best_of(search, designs, rival.share * search.total, seeds, rival.fewest)


def _tuned_sgc(search: Search, seeds: int) -> Predictions | None:
    """One linear map of the twice propagated features. None if those would not fit."""
    lab, plain = search.lab, plain_network(search.lab.trainer)
    sgc = plain.replace(layers=[], propagation="sgc", dropout=0.0)
    if lab.costs.of_inputs(sgc).memory - lab.costs.of_inputs(plain).memory > search.memory * lab.workers.count:
        return None
    designs = [sgc.replace(training={"learning_rate": rate, "weight_decay": 1e-6}) for rate in (0.05, 0.2, 0.01)]
    predictions = _best_of(search, designs, _SHARES["sgc"] * search.total, seeds)
    lab.trainer.forget_inputs(sgc)
    return predictions


def _best_of(
    search: Search, designs: list[Architecture], share: float, seeds: int, fewest: int = 1
) -> Predictions | None:
    """Tries as many designs, and then seeds of the best, as its share allows. None if every one fails."""
    lab = search.lab
    affordable = max(int(share / search.full_cost(designs[0])), fewest)
    epochs = max(USEFUL_EPOCHS, 2 * int(share / len(designs) / search.epoch_cost(designs[0]) / 2))
    jobs = [search.job(architecture, epochs) for architecture in designs[:affordable]]
    outcomes = lab.run(jobs, search.limits(2 * share), needed=True)
    finished = [(outcome.merit, job) for job, outcome in zip(jobs, outcomes, strict=True) if outcome.merit is not None]
    if not finished:
        return None
    best = max(finished, key=lambda pair: pair[0])[1]
    each = lab.checkpoint(best).course.epoch * lab.costs.of(best.architecture).epoch
    repeats = min(seeds - 1, max(int(share / each) - len(jobs), 0))
    jobs = [replace(best, seed=best.seed + repeat) for repeat in range(1, repeats + 1)]
    return ensemble_of(lab, trained(lab, [best, *jobs], search.limits(share).batch)).predictions
