"""The supernet as a source of candidates: train one path a step, and keep the paths that then validate best."""

import math
from collections import deque
from collections.abc import Callable
from statistics import fmean, pstdev

import torch

from sane.searchers.supernet import Supernet
from sane.training.loop import Diverged, Training

_WARM_UP = 0.4  # the share of epochs with uniform paths, so that slow learners are not written off
_ALPHA_TRAVEL = 25.0  # the step sizes of α add up to this, however many there are
_SHORTLIST = 8


def _merit(supernet: Supernet, training: Training, picks: list[int]) -> float:
    try:
        return training.validate(supernet.path(picks)).merit
    except Diverged:
        return -math.inf


def propose(supernet: Supernet, training: Training, epochs: int, go_on: Callable[[], bool]) -> list[list[int]]:
    """Distinct paths, best first. Paths are drawn from softmax(α), and α ascends their validation merit."""
    warm_up = int(_WARM_UP * epochs)
    rate = min(_ALPHA_TRAVEL / (epochs - warm_up), 0.3)
    recent: deque[float] = deque(maxlen=12)
    supernet.note(0)
    while training.course.epoch < epochs and go_on():
        picks = supernet.sample(training.rng)
        try:
            for batch in training.batches(training.train):
                training.step(batch, supernet.path(picks))
        except Diverged:
            pass  # no step was taken, so the other paths are unharmed
        training.course.epoch += 1
        if training.course.epoch > warm_up and math.isfinite(merit := _merit(supernet, training, picks)):
            recent.append(merit)
            _ascend(supernet, picks, rate * (merit - fmean(recent)) / (pstdev(recent) or 1.0))
        supernet.note(training.course.epoch)
    drawn = [
        supernet.favourite(),
        *(supernet.sample(training.rng) for _ in range(max(epochs // 8, _SHORTLIST))),
    ]
    scored = [(_merit(supernet, training, picks) if go_on() else -math.inf, picks) for picks in drawn]
    return _diverse([picks for _, picks in sorted(scored, key=lambda pair: -pair[0])], supernet.depth)


@torch.no_grad()
def _ascend(supernet: Supernet, picks: list[int], step: float) -> None:
    """α += step·∇ log P(picks): the policy gradient."""
    for alpha, weights, pick in zip(supernet.alphas, supernet.mixture(), picks, strict=True):
        alpha -= step * weights
        alpha[pick] += step


def _diverse(paths: list[list[int]], depth: int) -> list[list[int]]:
    """The first path with each sequence of aggregators."""
    distinct: dict[tuple[int, ...], list[int]] = {}
    for picks in paths:
        distinct.setdefault(tuple(picks[:depth]), picks)
    return list(distinct.values())[:_SHORTLIST]
