"""Skip-gram with negative sampling, over any sequences of tokens."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from sane.features.neighbours import transitions

_NOISE_SLOTS_PER_TOKEN = 8


class Sequences(NamedTuple):
    """Sequence i is `tokens[bounds[i] : bounds[i + 1]]`."""

    tokens: np.ndarray  # int32
    bounds: np.ndarray  # int64

    def keeping(self, kept: np.ndarray) -> "Sequences":
        """With only the tokens that the mask keeps."""
        return Sequences(self.tokens[kept], np.r_[0, np.cumsum(kept)][self.bounds])


class SideFields(NamedTuple):
    """EGES's centres: z_v = Σ_s softmax(a_v)_s·E[field_s(v)], where field 0 is the token itself."""

    starts: np.ndarray  # int64 [tokens + 1]: token v's fields are starts[v]:starts[v + 1]
    rows: np.ndarray  # int32 [fields]: each one's row of E, which has the tokens first and then the side values
    attention: np.ndarray  # float32 [fields]: a

    @classmethod
    def of(cls, values: sparse.csr_array) -> "SideFields":
        """From tokens × side values, with every a at zero."""
        fields = sparse.hstack([sparse.eye_array(values.shape[0], format="csr"), values], format="csr")
        fields.sort_indices()
        return cls(fields.indptr.astype(np.int64), fields.indices.astype(np.int32), np.zeros(fields.nnz, np.float32))

    def mixed(self, table: np.ndarray, cold: np.ndarray) -> np.ndarray:
        """Every z. A cold token, which never occurred, is the plain mean of its side values."""
        shares = np.exp(self.attention.astype(np.float64))
        shares[self.starts[:-1][cold]] = 0
        mixing = sparse.csr_array((shares, self.rows, self.starts), shape=(len(cold), len(table)))
        return transitions(mixing).astype(np.float32) @ table


_NO_FIELDS = SideFields(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))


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
    type_starts: np.ndarray | None = None,
    side: SideFields | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The centre table z and the context table y, each float32 [token_count, width].

    A centre c and a context o cost −log σ(z_c·y_o) − Σ_n log σ(−z_c·y_n), with negatives n drawn in
    proportion to frequency^0.75. Each centre draws its reach from 1 to `window`, so near contexts count
    more; with no `window`, every other token of the sequence is a context. The learning rate falls linearly
    to zero. A token that never occurs has zero rows, unless `side` describes it.

    With `type_starts`, as in a schema, negatives have the context's type. `side.attention` is learned in place.
    """
    counts = np.bincount(sequences.tokens, minlength=token_count)
    row_count = token_count if side is None else int(side.rows.max()) + 1
    centres = (random.random((row_count, width), dtype=np.float32) - 0.5) / width
    centres[:token_count][counts == 0] = 0
    contexts = np.zeros((token_count, width), dtype=np.float32)
    noise, bounds, types = _noise(counts, np.array([0, token_count]) if type_starts is None else type_starts)
    fields, reach = side or _NO_FIELDS, window or 0
    _train(*sequences, noise, bounds, types, fields, reach, negatives, epochs, learning_rate, random, centres, contexts)
    return centres if side is None else side.mixed(centres, counts == 0), contexts


def _noise(counts: np.ndarray, type_starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Slots to draw negatives from uniformly, where each type's slots start, and each token's type."""
    tables = []
    for start, stop in pairwise(type_starts):
        shares = np.cumsum(counts[start:stop] ** 0.75)
        slots = max(_NOISE_SLOTS_PER_TOKEN * len(shares), 1 << 12)
        tables.append(start + shares.searchsorted((np.arange(slots) + 0.5) / slots * shares[-1:].sum()))
    types = np.repeat(np.arange(len(tables), dtype=np.int32), np.diff(type_starts))
    return np.concatenate(tables, dtype=np.int32), np.cumsum([0, *map(len, tables)]), types


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _mix(side: SideFields, token: int, table: np.ndarray, shares: np.ndarray, centre: np.ndarray) -> None:
    """Writes the token's softmax(a) into its part of `shares`, and its z into `centre`."""
    fields, total = range(side.starts[token], side.starts[token + 1]), np.float32(0)
    for field in fields:
        shares[field] = np.exp(side.attention[field])
        total += shares[field]
    centre[:] = 0
    for field in fields:
        share, row = shares[field] / total, side.rows[field]
        shares[field] = share
        for column in range(len(centre)):
            centre[column] += share * table[row, column]


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _unmix(
    side: SideFields, token: int, table: np.ndarray, shares: np.ndarray, centre: np.ndarray, step: np.ndarray
) -> None:
    """Carries a step of z back to E and a, by the chain rule."""
    for field in range(side.starts[token], side.starts[token + 1]):
        share, row, gain = shares[field], side.rows[field], np.float32(0)
        for column in range(len(step)):
            gain += step[column] * (table[row, column] - centre[column])
            table[row, column] += share * step[column]
        side.attention[field] += share * gain


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _train(
    tokens: np.ndarray,
    bounds: np.ndarray,
    noise: np.ndarray,
    noise_starts: np.ndarray,
    types: np.ndarray,
    side: SideFields,
    window: int,
    negatives: int,
    epochs: int,
    learning_rate: float,
    random: np.random.Generator,
    centres: np.ndarray,
    contexts: np.ndarray,
) -> None:
    """A centre's pairs share their negatives, weighted to match: the same expected gradient for less work."""
    width, shares = centres.shape[1], np.empty_like(side.attention)
    centre, step = np.empty(width, np.float32), np.empty(width, np.float32)
    for epoch in range(epochs):
        for sequence in range(len(bounds) - 1):
            start, stop = bounds[sequence], bounds[sequence + 1]
            for position in range(start, stop):
                rate = learning_rate * (1 - (epoch + position / len(tokens)) / epochs)
                reach = 1 + int(random.random() * window) if window else stop - start
                first, last = max(start, position - reach), min(stop, position + reach + 1)
                pairs = last - first - 1
                groups = (pairs + 7) // 8  # a negative that stood for more than 8 pairs would overshoot
                token = tokens[position]
                if len(shares):
                    _mix(side, token, centres, shares, centre)
                else:
                    for column in range(width):
                        centre[column] = centres[token, column]
                for column in range(width):
                    step[column] = 0
                for slot in range(first, last + groups * negatives):
                    if slot == position:
                        continue
                    if slot < last:
                        other, truth, weight = tokens[slot], 1.0, rate
                    else:
                        low, high = 0, len(noise)
                        if len(noise_starts) > 2:
                            context = first + int(random.random() * pairs)
                            kind = types[tokens[context + (context >= position)]]
                            low, high = noise_starts[kind], noise_starts[kind + 1]
                        other, truth = noise[low + int(random.random() * (high - low))], 0.0
                        weight = rate * pairs / groups
                    score = np.float32(0)
                    for column in range(width):
                        score += centre[column] * contexts[other, column]
                    odds = np.exp(min(score, np.float32(30)))
                    pull = np.float32(weight * (truth - odds / (1 + odds)))
                    for column in range(width):
                        step[column] += pull * contexts[other, column]
                        contexts[other, column] += pull * centre[column]
                if len(shares):
                    _unmix(side, token, centres, shares, centre, step)
                else:
                    for column in range(width):
                        centres[token, column] += step[column]
