"""Generated findings of any size."""

import random

import numpy as np

from sane.data.dataset import Target
from sane.report.findings import Answers, Findings
from sane.searchers.records import Outcome, SlotHistory, Trial
from sane.space.architecture import Architecture
from sane.space.space import load_space
from sane.training.loop import Epoch

AWKWARD_NAMES = ("<script>alert(1)</script>", "$x^{$", '"""', "[red]", "图神经网络", "{{ 7 * 7 }}", "a&b")
BASELINES = {"trivial": 0.302, "mlp": 0.751, "gcn": 0.874, "trees": 0.846}
ARCHITECTURE = Architecture.from_dict(
    {
        "format": 1,
        "layers": [
            {"aggregator": "gcn", "skip": False},
            {"aggregator": "gcn", "residual": True},
            {"aggregator": "gat_sym", "skip": False, "width": 32, "heads": 4},
            {"aggregator": "sage_max"},
            {"aggregator": "gin", "skip": False},
        ],
        "scaling": "standard",
        "inputs": ["degree", "labels"],
    }
)


def scores(value, error=0.01, **more):
    singles = {"mean": value * 0.99, "std": value * 0.005, "scores": [value * 0.985, value * 0.995]}
    return {**singles, "ensemble": value, "standard_error": error, **more}


def make_result(winner=0.882, baselines=BASELINES, metric="accuracy", error=0.01, tested=True, **changes):
    def both(value, **more):
        return {
            "validation": scores(value * 1.01, error, **more),
            "test": scores(value, error, **more) if tested else None,
        }

    return {
        "dataset": "example",
        "metric": metric,
        **both(winner),
        "baselines": {name: both(value, gap_error=error) for name, value in baselines.items()},
        "searcher": "sane",
        "space": "default",
        "trials": 40,
        "seconds": 48.2,
        "seed": 0,
        "split": "stratified 60/20/20",
        "refit": False,
        "versions": {"sane": "1.0", "torch": "2.6"},
    } | changes


def make_answers(kind, outputs, rows=600):
    rng = np.random.default_rng(0)
    if kind == "regression":
        truth = rng.lognormal(6, 2, (rows, 1))
        return Answers("test", truth, truth * rng.lognormal(0, 0.5, (rows, 1)))
    if kind == "multi-label":
        truth = rng.random((rows, outputs)) < rng.random(outputs) / 2
        return Answers("test", truth, truth ^ (rng.random(truth.shape) < 0.1))
    truth = rng.integers(outputs, size=rows)
    decided = np.where(rng.random(rows) < 0.8, truth, rng.integers(outputs, size=rows))
    truth[:3] = -1
    return Answers("test", truth[:, None] == np.arange(outputs), decided[:, None] == np.arange(outputs))


def make_trials(count, scale=1.0):
    rng, space, trials = random.Random(0), load_space("default"), []
    for number in range(count):
        score = scale * (0.89 - rng.expovariate(25))
        outcome = Outcome(rng.choice([20, 60, 200]), 10, score, score, rng.randrange(10**6))
        if number % 15 == 7:
            outcome = Outcome(3, error="the loss became <nan> in epoch 4")
        origin = rng.choice(["standard", "supernet", "mutation", "tuning"])
        architecture = ARCHITECTURE if number == 2 else space.sample(rng)[0]
        trials.append(Trial(number, origin, architecture, {}, outcome, seconds=number + rng.random()))
    return trials


def make_slots(depth, epochs=60):
    rng, domains = np.random.default_rng(0), load_space("default").domains
    slots = {f"layer {number + 1}": domains["aggregator"] for number in range(depth)}
    slots |= {f"skip {number + 1}": ["off", "on"] for number in range(depth)}
    histories = []
    for name, candidates in (slots | {"layer aggregator": domains["layer_aggregator"]}).items():
        weights = np.exp(rng.normal(0, 0.05, (epochs, len(candidates))).cumsum(0))
        weights /= weights.sum(1, keepdims=True)
        histories.append(SlotHistory(name, candidates, list(range(1, epochs + 1)), weights.tolist()))
    return histories


def make_findings(kind="classification", names=AWKWARD_NAMES, trials=20, depth=1, **changes):
    result = make_result(metric="accuracy" if kind == "classification" else "f1_micro")
    if kind == "regression":
        names, result = (
            names[:1],
            make_result(1234.5, {"trivial": 2900.0, "mlp": 1700.0, "gcn": 1100.0}, "mae", 40),
        )
    rng = random.Random(0)
    curves = [
        [Epoch(n, 2 / n**0.5 + rng.random() / 20, 0.89 - 0.6 / n - rng.random() / 50) for n in range(1, end)]
        for end in (120, 150)
    ]
    parts = {
        "summary": ("2,708 nodes and 5,278 links", f"Classes: {', '.join(map(str, names[:8]))}"),
        "target": Target(kind, tuple(names)),
        "architecture": ARCHITECTURE,
        "result": result,
        "trials": make_trials(trials),
        "slots": make_slots(depth) if depth else [],
        "curves": curves,
        "answers": make_answers(kind, len(names)),
    }
    return Findings(**parts | changes)
