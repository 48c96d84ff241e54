"""Which relations a trained network leans on."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from sane.data.dataset import Problem
from sane.features.member import Member, outputs
from sane.graph.families import families
from sane.graph.graph import Graph
from sane.tasks.metrics import sign_of
from sane.tasks.node import Task

_MOST_ROWS = 2048


def losses_by_relation(graph: Graph, merit: Callable[[Graph], float], seconds: float = math.inf) -> dict[str, float]:
    """How far `merit` falls when each family of relations is cut, largest first; of as many as the time allows."""
    if (schema := graph.schema) is None or seconds <= 0:
        return {}
    started, names, losses = time.perf_counter(), np.array(list(families(schema).values())), {}
    whole = merit(graph)
    for done, name in enumerate(dict.fromkeys(names.tolist()), 1):
        if (time.perf_counter() - started) * (done + 1) / done > seconds:
            break
        losses[name] = whole - merit(graph.with_schema(schema.keeping((names != name)[schema.kinds])))
    return dict(sorted(losses.items(), key=lambda pair: -pair[1]))


def relation_importance(
    problem: Problem, task: Task, members: Sequence[Member], seconds: float = math.inf
) -> dict[str, float]:
    """How much worse the first member's validation metric gets without each relation and its reverse."""
    count = len(problem.validation.rows)
    labels = problem.validation.take(np.sort(np.random.default_rng(0).permutation(count)[:_MOST_ROWS]))

    def merit(graph: Graph) -> float:
        (logits,) = outputs(members[:1], graph, rows=labels.rows)
        return sign_of(task.metric) * task.measure(task.predictions(logits), labels.values)

    return losses_by_relation(problem.graph, merit, seconds)
