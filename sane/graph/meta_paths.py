"""Meta-paths: sequences of relations that messages follow, found from a schema's relations alone."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from sane.graph.layout import Layout
from sane.graph.schema import Relation

Step = tuple[int, ...]  # relations that join the same two types, taken as one


def predicted_types(layout: Layout) -> list[int]:
    """Those whose nodes' states are read."""
    if layout.level == "node":
        return [0]
    return [0, 1] if layout.level == "alignment" else sorted(set(layout.relations[0][1:3]))


class RoundTrips(NamedTuple):
    """HAN's meta-paths, which lead from a predicted type back to it."""

    hops: int
    paths: int  # the most for each type
    neighbours: int  # the most that a node keeps on each path

    def of(self, layout: Layout) -> list[tuple[int, ...]]:
        """Each as its relations, from the receiver outwards."""
        trips = (self._from(layout.relations, each) for each in predicted_types(layout))
        return [path for own in trips for path in islice(own, self.paths)]

    def _from(self, relations: Sequence[Relation], node_type: int) -> Iterator[tuple[int, ...]]:
        """A relation within the type; else out and back the same way. The shortest come first."""
        incoming = [kind for kind, each in enumerate(relations) if each.destination == node_type]
        yield from ((kind,) for kind in incoming if relations[kind].source == node_type)
        halves = [(kind,) for kind in incoming if relations[kind].source != node_type]
        for _ in range(self.hops // 2):
            yield from ((*half, *(relations[kind].reverse for kind in half[::-1])) for half in halves)
            onwards = (
                (*half, kind)
                for half in halves
                for kind, each in enumerate(relations)
                if each.destination == relations[half[-1]].source and each.source != node_type
            )
            halves = list(islice(onwards, self.paths))  # type: ignore[arg-type]


def walks(relations: Sequence[Relation], hops: int, most: int) -> Iterator[tuple[Step, ...]]:
    """The meta-paths that end at type 0, from the receiver outwards and the shortest first; at most `most` of
    each length. Relations that join the same two types are one step, but for a path of one hop, if they are few.
    """
    joining: dict[tuple[int, int], list[int]] = {}
    for kind, each in enumerate(relations):
        joining.setdefault((each.destination, each.source), []).append(kind)
    steps = {ends: tuple(kinds) for ends, kinds in joining.items()}
    paths: list[tuple[Step, ...]] = [()]
    for length in range(1, hops + 1):
        ends = [(path, source_of(relations, path)) for path in paths]
        longer = ((*path, step) for path, end in ends for (receiving, _), step in steps.items() if receiving == end)
        paths = list(islice(longer, most))
        singles = [((kind,),) for path in paths for kind in path[0]]
        yield from singles if length == 1 and 2 * len(singles) <= most else paths


def source_of(relations: Sequence[Relation], path: Sequence[Step]) -> int:
    """The type that sends along one of `walks`."""
    return relations[path[-1][0]].source if path else 0
