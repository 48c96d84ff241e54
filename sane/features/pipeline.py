"""From an architecture's scaling and inputs to the arrays that its network reads."""

from collections.abc import Hashable, Sequence
from threading import Lock
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from scipy import sparse

from sane.data.dataset import Problem
from sane.errors import SaneError
from sane.features.along_paths import Known, along_paths
from sane.features.block import Block, State, state_under
from sane.features.per_type import PerType
from sane.features.propagated import propagated, propagation_cost, propagation_memory
from sane.graph.graph import Features, Graph
from sane.nn.propagation import Propagation, SeHGNN
from sane.space.architecture import NONE
from sane.space.choice import Choice
from sane.space.registry import INPUTS, PROPAGATIONS, SCALINGS

_KEPT_BYTES = 1 << 27  # larger columns are kept only while some training reads them


class Part(NamedTuple):
    choice: Choice
    block: Block
    prefix: str  # of its keys in the joint state
    key: tuple[str, str]  # what it is cached under


class Widths(NamedTuple):
    """Of what `FittedInputs.apply` returns, before any propagation."""

    numbers: int
    indicators: int
    late: int
    further_entries: float  # of the sparse inputs, for a node

    @property
    def early(self) -> int:
        return self.numbers + self.indicators


def parts_of(scaling: Choice, inputs: Sequence[Choice]) -> list[Part]:
    """The scaling and then each input, in the order of their columns."""
    scaler = scaling.make(SCALINGS) if scaling == NONE else PerType(scaling.make(SCALINGS))
    return [Part(scaling, scaler, "scaling_", (SCALINGS.kind, str(scaling)))] + [
        Part(choice, choice.make(INPUTS), f"input{index}_", (INPUTS.kind, str(choice)))
        for index, choice in enumerate(inputs)
    ]


def is_transductive(choice: Choice) -> bool:
    """Whether this input describes the fitted graph's own nodes, and so says nothing of another graph."""
    return choice.make(INPUTS).transductive


class FittedInputs:
    """A scaling and inputs with all that they learned. The constructor rebuilds them from a saved state."""

    def __init__(self, scaling: Choice, inputs: Sequence[Choice], state: State, propagation: Choice = NONE) -> None:
        self.scaling = scaling
        self.inputs = tuple(inputs)
        self.state = state
        self._parts = parts_of(scaling, inputs)
        self._propagation = propagation.make(PROPAGATIONS)
        self.copies: int = self._propagation.copies  # of each column, among the features that `apply` gives
        self._remembered: tuple[Graph, tuple[Features, np.ndarray]] | None = None

    def apply(self, graph: Graph, known: np.ndarray | None = None) -> tuple[Features, np.ndarray]:
        """The network's features, and the float32 block that it may read only after message passing.

        `known[i]` is node i's row in the fitted graph, or -1 for a new node; None means the same nodes in
        the same order. Only transductive inputs read it. The arrays may be shared: do not write to them.
        """
        if known is None and self._remembered and self._remembered[0] is graph:
            return self._remembered[1]
        self._check(graph, known)
        known = np.arange(graph.node_count) if known is None else known
        return self._join(graph, [part.block.apply(self._own(part), graph, known) for part in self._parts], known)

    def remember(self, graph: Graph, blocks: Sequence[np.ndarray]) -> None:
        """Keep the fitted graph's result, given each part's columns."""
        self._remembered = graph, self._join(graph, blocks, np.arange(graph.node_count))

    def _own(self, part: Part) -> State:
        return state_under(self.state, part.prefix)

    def _check(self, graph: Graph, known: np.ndarray | None) -> None:
        node_count, *widths = self.state["sizes"].tolist()
        given_count, *given = graph.sizes
        if given != widths:
            raise SaneError(
                f"The model was trained on {widths[0]} dense and {widths[1]} sparse feature columns, but "
                f"this graph has {given[0]} and {given[1]}.\nGive it a graph with the same columns."
            )
        bound = [part.choice.name for part in self._parts if part.block.transductive]
        if bound and known is None and given_count != node_count:
            raise SaneError(
                f"The input {bound[0]} belongs to a graph of {node_count:,} nodes, but this one has "
                f"{given_count:,}.\nGive node ids so that the two can be matched, or train on this graph."
            )

    def _labels(self, known: np.ndarray) -> Known | None:
        """Those that the input `labels` holds, of the nodes that are here."""
        state = next((self._own(part) for part in self._parts if part.choice.name == "labels"), None)
        if state is None:
            return None
        _, here, there = np.intersect1d(known, state["rows"], return_indices=True)
        return Known(here, state["labels"][there])

    def _join(self, graph: Graph, blocks: Sequence[np.ndarray], known: np.ndarray) -> tuple[Features, np.ndarray]:
        made = [(part.block, each) for part, each in zip(self._parts, blocks, strict=True)]

        def side_by_side(late: bool) -> np.ndarray:
            chosen = [each for block, each in made if block.late == late and not block.is_sparse]
            if len(chosen) == 1:
                return chosen[0]
            return np.hstack([np.empty((graph.node_count, 0)), *chosen], dtype=np.float32)

        indicators = graph.features.indicators
        if further := [each for block, each in made if block.is_sparse]:
            indicators = sparse.hstack([indicators, *further], format="csr", dtype=np.float32)
        features = Features(side_by_side(late=False), indicators)
        if not features.width:
            features = Features(np.ones((graph.node_count, 1), dtype=np.float32), features.indicators)
        if isinstance(self._propagation, SeHGNN):
            features = along_paths(self._propagation, graph, features, self._labels(known), self.state)
        else:
            features = propagated(self._propagation, graph, features)
        return features, side_by_side(late=True)


class InputPipeline:
    """Fits scalings and inputs to one problem. Each is computed once, however many threads ask for it."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._states: dict[tuple[str, str], State] = {}
        self._columns: WeakValueDictionary[tuple[str, str], np.ndarray] = WeakValueDictionary()
        self._kept: list[np.ndarray] = []
        self._whole: WeakValueDictionary[Hashable, FittedInputs] = WeakValueDictionary()
        self._locks: dict[Hashable, Lock] = {}

    def fit(self, scaling: Choice, inputs: Sequence[Choice], propagation: Choice = NONE) -> FittedInputs:
        """The same object for as long as anything holds it, so that features are propagated once."""
        key = scaling, tuple(inputs), propagation
        with self._locks.setdefault(key, Lock()):
            if (fitted := self._whole.get(key)) is None:
                self._whole[key] = fitted = self._fit(*key)
        return fitted

    def _fit(self, scaling: Choice, inputs: Sequence[Choice], propagation: Choice) -> FittedInputs:
        graph = self._problem.graph
        state, blocks = {"sizes": np.array(graph.sizes)}, []
        for part in parts_of(scaling, inputs):
            own, columns = self._fit_once(part)
            state |= {part.prefix + key: np.ascontiguousarray(array) for key, array in own.items()}
            blocks.append(columns)
        fitted = FittedInputs(scaling, inputs, state, propagation)
        fitted.remember(graph, blocks)
        return fitted

    def cost(self, scaling: Choice, inputs: Sequence[Choice], propagation: Choice = NONE) -> float:
        """Rough one-core seconds that `fit` still needs, from counted sizes."""
        if (scaling, tuple(inputs), propagation) in self._whole:
            return 0.0
        pending = {part.key: part.block for part in parts_of(scaling, inputs) if part.key not in self._columns}
        fitting = sum(block.cost(self._problem) for block in pending.values())
        return float(fitting + propagation_cost(*self._to_propagate(scaling, inputs, propagation)))

    def memory(self, scaling: Choice, inputs: Sequence[Choice], propagation: Choice = NONE) -> float:
        """Rough bytes of `fit` at its peak, beside the graph and including what it returns."""
        problem, blocks = self._problem, [part.block for part in parts_of(scaling, inputs)]
        sizes = [4 * block.entry_count(problem) for block in blocks]
        held = sum(sizes[scaling == NONE :])  # unscaled numbers are the graph's own
        early = [size for size, block in zip(sizes, blocks, strict=True) if not block.late]
        joined = sum(early) if len(early) > 1 else 0  # a second copy, side by side
        propagating = propagation_memory(*self._to_propagate(scaling, inputs, propagation))
        return held + max(joined + propagating, *(block.working_memory(problem) for block in blocks))

    def _to_propagate(
        self, scaling: Choice, inputs: Sequence[Choice], propagation: Choice
    ) -> tuple[Propagation, Graph, int]:
        return propagation.make(PROPAGATIONS), self._problem.graph, self.widths(scaling, inputs).early

    def widths(self, scaling: Choice, inputs: Sequence[Choice]) -> Widths:
        problem, blocks = self._problem, [part.block for part in parts_of(scaling, inputs)]
        further = [block for block in blocks if block.is_sparse]
        numbers = sum(block.column_count(problem) for block in blocks if not block.late and not block.is_sparse)
        indicators = problem.graph.sizes[2] + sum(block.column_count(problem) for block in further)
        late = sum(block.column_count(problem) for block in blocks if block.late)
        entries = sum(block.entry_count(problem) for block in further) / problem.graph.node_count
        return Widths(numbers if numbers or indicators else 1, indicators, late, entries)

    def _fit_once(self, part: Part) -> tuple[State, np.ndarray]:
        with self._locks.setdefault(part.key, Lock()):
            if (columns := self._columns.get(part.key)) is None:
                self._states[part.key], columns = part.block.fit(self._problem)
                self._columns[part.key] = columns
                if part.block.is_sparse or columns.nbytes <= _KEPT_BYTES:
                    self._kept.append(columns)
            return self._states[part.key], columns
