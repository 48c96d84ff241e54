"""The options that say how tables spell a graph."""

from collections.abc import Sequence
from dataclasses import dataclass

from sane.data.column import folded


@dataclass(frozen=True)
class Reading:
    id: str | None = None
    source: str | None = None
    destination: str | None = None
    weight: str | None = None
    directed: bool = False
    header: bool = True
    edges_header: bool | None = None  # None: as `header`
    ignore: Sequence[str] = ()
    usual_ends: Sequence[str] = ()  # the edge columns to prefer, where none is named, to the first two
    spelled: Sequence[str] = ()  # columns that are more than their numbers, such as the target

    @property
    def edges_headed(self) -> bool:
        return self.header if self.edges_header is None else self.edges_header

    def saved(self) -> dict[str, object]:
        """The user's own options."""
        return {name: value for name, value in vars(self).items() if name not in ("usual_ends", "spelled")}

    def spelled_in_keyed_table(self, names: list[str]) -> list[str]:
        """Of these folded names, the ones that may hold the ids or a target."""
        return [names[0], *filter(is_named, names)][:2] + _folded(self.id, *self.spelled) if names else []

    def spelled_in_edges(self, names: list[str]) -> list[str]:
        free = [name for name in names if is_named(name) and name not in _folded(self.weight)]
        return free[:2] + _folded(self.source, self.destination, *self.usual_ends)


def is_named(name: str) -> bool:
    """A nameless column is the row number that pandas and R write."""
    return not folded(name).startswith("unnamed")


def _folded(*names: str | None) -> list[str]:
    return [folded(name) for name in names if name is not None]
