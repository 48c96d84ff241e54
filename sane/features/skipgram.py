"""Skip-gram with negative sampling, over any sequences of tokens."""

from typing import NamedTuple

import numpy as np
from numba import njit

_NOISE_SLOTS_PER_TOKEN = 8


class Sequences(NamedTuple):
    """Sequence i is `tokens[bounds[i] : bounds[i + 1]]`."""

    tokens: np.ndarray  # int32
    bounds: np.ndarray  # int64


def skip_gram(
    sequences: Sequences,
    token_count: int,
    random: np.random.Generator,
    *,
    width: int,
    window: int | None,
    negatives: int = 5,
    epochs: int = 1,
    learning_rate: float = 0.025,
) -> tuple[np.ndarray, np.ndarray]:
    """The centre table z and the context table y, each float32 [token_count, width].

    A centre c and a context o cost −log σ(z_c·y_o) − Σ_n log σ(−z_c·y_n), with negatives n drawn in
    proportion to frequency^0.75. Each centre draws its reach from 1 to `window`, so near contexts count
    more; with no `window`, every other token of the sequence is a context. The learning rate falls linearly
    to zero. A token that never occurs has zero rows.
    """
    counts = np.bincount(sequences.tokens, minlength=token_count)
    centres = (random.random((token_count, width), dtype=np.float32) - 0.5) / width
    centres[counts == 0] = 0
    contexts = np.zeros_like(centres)
    shares = np.cumsum(counts**0.75)
    slots = max(_NOISE_SLOTS_PER_TOKEN * token_count, 1 << 12)
    noise = shares.searchsorted((np.arange(slots) + 0.5) / slots * shares[-1]).astype(np.int32)
    step = np.empty(width, dtype=np.float32)
    _train(*sequences, noise, window or 0, negatives, epochs, learning_rate, random, centres, contexts, step)
    return centres, contexts


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _train(
    tokens: np.ndarray,
    bounds: np.ndarray,
    noise: np.ndarray,
    window: int,
    negatives: int,
    epochs: int,
    learning_rate: float,
    random: np.random.Generator,
    centres: np.ndarray,
    contexts: np.ndarray,
    step: np.ndarray,
) -> None:
    """A centre's pairs share their negatives, weighted to match: the same expected gradient for less work."""
    width = len(step)
    for epoch in range(epochs):
        for sequence in range(len(bounds) - 1):
            start, stop = bounds[sequence], bounds[sequence + 1]
            for position in range(start, stop):
                rate = learning_rate * (1 - (epoch + position / len(tokens)) / epochs)
                reach = 1 + int(random.random() * window) if window else stop - start
                first, last = max(start, position - reach), min(stop, position + reach + 1)
                pairs = last - first - 1
                groups = (pairs + 7) // 8  # a negative that stood for more than 8 pairs would overshoot
                centre = tokens[position]
                for column in range(width):
                    step[column] = 0
                for slot in range(first, last + groups * negatives):
                    if slot == position:
                        continue
                    if slot < last:
                        other, truth, weight = tokens[slot], 1.0, rate
                    else:
                        other, truth = noise[int(random.random() * len(noise))], 0.0
                        weight = rate * pairs / groups
                    score = np.float32(0)
                    for column in range(width):
                        score += centres[centre, column] * contexts[other, column]
                    odds = np.exp(min(score, np.float32(30)))
                    pull = np.float32(weight * (truth - odds / (1 + odds)))
                    for column in range(width):
                        step[column] += pull * contexts[other, column]
                        contexts[other, column] += pull * centres[centre, column]
                for column in range(width):
                    centres[centre, column] += step[column]
