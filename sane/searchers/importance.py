"""Which relations a trained network leans on."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from sane.data.dataset import Problem
from sane.features.member import Member, outputs
from sane.features.rankers import scorers_of
from sane.graph.families import families
from sane.graph.graph import Graph
from sane.tasks.held_out import pair_matrix, validation_of
from sane.tasks.metrics import sign_of
from sane.tasks.node import Task

_MOST_ROWS = 2048


def _merit_on(problem: Problem, task: Task, member: Member) -> Callable[[Graph], float]:
    """The validation metric, signed so that more is better, given the problem's graph less some edges."""
    if task.kind == "ranking":
        judge, matched = validation_of(problem).sampled(), pair_matrix(problem.graph, problem.train)
        return lambda graph: judge.measure(scorers_of([member], graph, matched)[0])
    count = len(problem.validation.rows)
    labels = problem.validation.take(np.sort(np.random.default_rng(0).permutation(count)[:_MOST_ROWS]))

    def merit(graph: Graph) -> float:
        (logits,) = outputs([member], graph, rows=labels.rows)
        return sign_of(task.metric) * task.measure(task.predictions(logits), labels.values)

    return merit


def relation_importance(
    problem: Problem, task: Task, members: Sequence[Member], seconds: float = math.inf
) -> dict[str, float]:
    """How much worse the first member's validation metric gets when each family of relations is cut.

    The largest come first. Families that `seconds` leave no time for are missing.
    """
    graph, started, losses = problem.graph, time.perf_counter(), {}
    if (schema := graph.schema) is None or seconds <= 0:
        return {}
    names, merit = np.array(list(families(schema).values())), _merit_on(problem, task, members[0])
    whole = merit(graph.with_schema(schema))  # a copy, so that no cache makes it seem quicker than a cut
    for done, name in enumerate(dict.fromkeys(names.tolist()), 1):
        if (time.perf_counter() - started) * (done + 1) / done > seconds:
            break
        losses[name] = whole - merit(graph.with_schema(schema.keeping((names != name)[schema.kinds])))
    return dict(sorted(losses.items(), key=lambda pair: -pair[1]))
