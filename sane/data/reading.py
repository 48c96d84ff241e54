"""The options that say how tables spell a graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sane.data.column import folded
from sane.errors import unknown_name

Names = str | int | Sequence[str | int] | None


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
    not_ends: Sequence[str] = ()  # edge columns that hold something else

    @property
    def edges_headed(self) -> bool:
        return self.header if self.edges_header is None else self.edges_header

    def saved(self) -> dict[str, object]:
        """The user's own options."""
        return {name: value for name, value in vars(self).items() if name not in ("usual_ends", "spelled", "not_ends")}

    def overridden(self, given: Mapping[str, Any]) -> "Reading":
        """With others of the user's options; None changes nothing."""
        if unknown := [option for option in given if option not in self.saved()]:
            raise unknown_name("table option", unknown[0], self.saved())
        changed = {option: value for option, value in given.items() if value is not None}
        changed["ignore"] = names_of(changed.get("ignore", self.ignore))
        return replace(self, **changed)

    def spelled_in_keyed_table(self, names: list[str]) -> list[str]:
        """Of these folded names, the ones that may hold the ids or a target."""
        return [names[0], *filter(is_named, names)][:2] + _folded(self.id, *self.spelled) if names else []

    def spelled_in_edges(self, names: list[str]) -> list[str]:
        free = [name for name in names if is_named(name) and name not in _folded(self.weight, *self.not_ends)]
        return free[:2] + _folded(self.source, self.destination, *self.usual_ends, *self.spelled, *self.not_ends)


def names_of(given: Names) -> list[str]:
    if given is None:
        return []
    return [str(given)] if isinstance(given, str | int) else [str(name) for name in given]


def is_named(name: str) -> bool:
    """A nameless column is the row number that pandas and R write."""
    return not folded(name).startswith("unnamed")


def _folded(*names: str | None) -> list[str]:
    return [folded(name) for name in names if name is not None]
