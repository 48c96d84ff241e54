"""Numbering the different values of a text column as it streams past.

Arrow can only do that for a whole column in memory, and waits for a cache miss at each cell.
"""

import numpy as np
import pyarrow as pa

from sane.graph.compiling import compiled, inlined

_BATCH = 256  # cells whose cache misses are taken together
_SHORT = 7  # bytes; up to here, a key is the text itself
_MIXER, _PRIME = np.uint64(0x9E3779B97F4A7C15), np.uint64(0x100000001B3)
_KEY, _NUMBER = 0, 1  # a slot's fields. The number is one more than the code, and 0 in an empty slot


class Vocabulary:
    """An open-addressing hash table over text that is laid out as Arrow's `large_string`."""

    def __init__(self) -> None:
        self._count = 0
        self._slots = np.zeros((2, 2), dtype=np.uint64)
        self._offsets, self._bytes = np.zeros(1, dtype=np.int64), np.zeros(0, dtype=np.uint8)

    def add(self, cells: pa.Array) -> np.ndarray:
        """Each cell's code, in the order of first appearance. The cells are `large_string`, with no nulls."""
        _, offset_buffer, byte_buffer = cells.buffers()
        offsets = np.frombuffer(memoryview(offset_buffer).toreadonly(), np.int64, len(cells) + 1, 8 * cells.offset)
        text = np.frombuffer(memoryview(byte_buffer).toreadonly(), np.uint8)
        most = self._count + len(cells)
        if 3 * most > 2 * len(self._slots):
            larger = np.zeros((1 << (3 * most // 2).bit_length(), 2), dtype=np.uint64)
            _move_slots(self._slots, larger)
            self._slots = larger
        self._bytes = _with_room(self._bytes, self._offsets[self._count] + offsets[-1] - offsets[0])
        self._offsets = _with_room(self._offsets, most + 1)
        codes = np.empty(len(cells), dtype=np.int32)
        self._count, _ = _number(offsets, text, self._slots, self._offsets, self._bytes, self._count, codes)
        return codes

    def values(self) -> pa.Array:
        offsets = self._offsets[: self._count + 1]
        buffers = pa.py_buffer(offsets), pa.py_buffer(self._bytes[: offsets[-1]])
        return pa.LargeStringArray.from_buffers(self._count, *buffers)


def _with_room(array: np.ndarray, size: int) -> np.ndarray:
    if size <= len(array):
        return array
    larger = np.empty(2 * size, dtype=array.dtype)
    larger[: len(array)] = array
    return larger


@inlined
def _key(text: np.ndarray, start: int, stop: int) -> np.uint64:
    """Its top byte is the length of short text, which the other bytes spell; for longer text it is 255."""
    key = np.uint64(stop - start)
    if stop - start <= _SHORT:
        key <<= np.uint64(56)
        for place in range(stop - start):
            key |= np.uint64(text[np.uint64(start + place)]) << np.uint64(8 * place)
        return key
    for place in range(start, stop):
        key = (key ^ np.uint64(text[np.uint64(place)])) * _PRIME
    return key | np.uint64(255 << 56)


@inlined
def _home(key: np.uint64, slots: np.ndarray) -> int:
    mixed = (key ^ (key >> np.uint64(29))) * _MIXER
    return int(np.int64(mixed >> np.uint64(32))) & (len(slots) - 1)


@inlined
def _equal(one: np.ndarray, start: int, stop: int, other: np.ndarray, other_start: int, other_stop: int) -> bool:
    if stop - start != other_stop - other_start:
        return False
    differences = 0
    for place in range(stop - start):
        differences |= one[np.uint64(start + place)] ^ other[np.uint64(other_start + place)]
    return differences == 0


@compiled
def _move_slots(slots: np.ndarray, larger: np.ndarray) -> None:
    for old in range(len(slots)):
        if slots[old, _NUMBER]:
            slot = _home(slots[old, _KEY], larger)
            while larger[slot, _NUMBER]:
                slot = (slot + 1) & (len(larger) - 1)
            larger[slot, _KEY], larger[slot, _NUMBER] = slots[old, _KEY], slots[old, _NUMBER]


@compiled
def _number(
    offsets: np.ndarray,
    text: np.ndarray,
    slots: np.ndarray,
    kept_offsets: np.ndarray,
    kept: np.ndarray,
    count: int,
    codes: np.ndarray,
) -> tuple[int, int]:
    """Fill `codes`. Returns the new count, and a sum that only keeps the early reads from being optimised away."""
    keys, likely, touched = np.empty(_BATCH, np.uint64), np.empty(_BATCH, np.int64), 0
    for first in range(0, len(codes), _BATCH):
        size = min(_BATCH, len(codes) - first)
        for cell in range(size):
            keys[cell] = _key(text, offsets[first + cell], offsets[first + cell + 1])
        # Loops without branches fetch what the search will need, many cache lines at a time.
        for cell in range(size):
            likely[cell] = slots[_home(keys[cell], slots), _NUMBER]
        if offsets[first + size] - offsets[first] > _SHORT * size:
            for cell in range(size):
                likely[cell] = kept_offsets[max(likely[cell] - 1, 0)]
            for cell in range(size):
                touched += kept[likely[cell]]
        for cell in range(size):
            start, stop, slot = offsets[first + cell], offsets[first + cell + 1], _home(keys[cell], slots)
            while slots[slot, _NUMBER]:
                if slots[slot, _KEY] == keys[cell]:
                    code = np.int64(slots[slot, _NUMBER]) - 1
                    if stop - start <= _SHORT or _equal(
                        text, start, stop, kept, kept_offsets[code], kept_offsets[code + 1]
                    ):
                        break
                slot = (slot + 1) & (len(slots) - 1)
            if not slots[slot, _NUMBER]:
                for place in range(stop - start):
                    kept[kept_offsets[count] + place] = text[start + place]
                kept_offsets[count + 1] = kept_offsets[count] + stop - start
                count += 1
                slots[slot, _KEY], slots[slot, _NUMBER] = keys[cell], count
            codes[first + cell] = np.int64(slots[slot, _NUMBER]) - 1
    return count, touched
