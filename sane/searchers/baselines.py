"""What the winner is compared with: on the same split, by the same trainer, and tuned on validation."""

from dataclasses import replace

import numpy as np

from sane.features.trees import boosted_trees
from sane.searchers.bench import Bench
from sane.searchers.ceilings import Ceilings
from sane.searchers.finals import Predictions, ensemble_of, trained
from sane.searchers.search import USEFUL_EPOCHS, Search, narrowed
from sane.searchers.standards import baseline_settings
from sane.space.space import load_space

_SHARES = {"gcn": 0.1, "mlp": 0.04, "trees": 0.05}  # of the allowance
_AGGREGATORS = {"gcn": "gcn", "mlp": "none"}
_TREES_COST = 2.0  # counted seconds: they bound their own work


def fit_baselines(search: Search, seeds: int) -> dict[str, Predictions]:
    lab, problem = search.lab, search.lab.trainer.problem
    lab.listener.stage("Training the baselines")
    seconds = search.limits(_SHARES["trees"] * lab.allowance.total).batch * lab.workers.count
    trees = lab.workers.submit(lab.workers.delegate, _trees, search.seed, seconds)
    standard = replace(search, space=narrowed(load_space("default"), lab.trainer), trials=[], ceilings=Ceilings())
    networks = {name: _tuned_network(standard, name, seeds) for name in _AGGREGATORS}
    lab.allowance.charge(_TREES_COST)
    typical = np.array(lab.trainer.task.typical)
    tables = {
        "trivial": np.broadcast_to(typical, (problem.graph.node_count, len(typical))),
        "trees": trees.result(),
    }
    others = {
        name: Predictions([table[problem.validation.rows]], [table[problem.test_rows]])
        for name, table in tables.items()
    }
    return others | {name: predictions for name, predictions in networks.items() if predictions is not None}


def _trees(bench: Bench, seed: int, seconds: float) -> np.ndarray:
    return boosted_trees(bench.trainer.problem, seed, seconds)


def _tuned_network(search: Search, name: str, seeds: int) -> Predictions | None:
    """Tries as many settings, and then seeds of the best, as its share allows. None if every setting fails."""
    lab, problem = search.lab, search.lab.trainer.problem
    share = _SHARES[name] * lab.allowance.total
    # Without features, a GCN has only the structure to go on.
    structure = name == "gcn" and not problem.graph.features.width
    wishes = [
        each | {"inputs.degree": structure, "inputs.spectral": structure}
        for each in baseline_settings(_AGGREGATORS[name])
    ]
    designs = [(search.shrunk(each) or search.narrowest(each))[0] for each in wishes]
    affordable = max(int(share / search.full_cost(designs[0])), 1)
    epochs = max(search.epochs(USEFUL_EPOCHS), 2 * int(share / len(designs) / lab.costs.of(designs[0]).epoch / 2))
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
