"""What `compare` and `ablate` put side by side."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import TypeAdapter, ValidationError

from sane.errors import SaneError, unknown_name
from sane.searchers.contest import Entry
from sane.searchers.hand_designed import HAND_DESIGNED, TYPED_MODELS, hand_designed_space, typed_model_space
from sane.space.choice import Choice, registered_in
from sane.space.files import explain
from sane.space.plugins import load_installed_plugins
from sane.space.registry import SEARCHERS
from sane.space.space import Space, load_space

SearcherLike = str | Mapping[str, Any]
BUILT_IN = ("sane", "darts", "random", "bayes", "rl", "rl-shared", "evolution")


def searcher_named(given: SearcherLike) -> Choice:
    try:
        return TypeAdapter(Annotated[Choice, registered_in(SEARCHERS)]).validate_python(given)
    except ValidationError as error:
        raise SaneError(explain(error, ())) from None


def compared(searchers: str | Iterable[SearcherLike], space: Space) -> list[Entry]:
    """`searchers` may also name hand-designed models, or all the untyped ones as `hand-designed`."""
    load_installed_plugins()
    given = [name.strip() for name in searchers.split(",") if name.strip()] if isinstance(searchers, str) else searchers
    entries = {}
    for each in (name for group in given for name in (HAND_DESIGNED if group == "hand-designed" else [group])):
        if not isinstance(each, str) or each in SEARCHERS.entries:
            choice = searcher_named(each)
            entries[str(choice)] = Entry(str(choice), space, choice)
        elif each in HAND_DESIGNED:
            entries[each] = Entry(each, hand_designed_space(each, space), None)
        elif each in TYPED_MODELS:
            entries[each] = Entry(each, typed_model_space(each, space), None)
        else:
            raise unknown_name("searcher", each, [*SEARCHERS.entries, *HAND_DESIGNED, *TYPED_MODELS, "hand-designed"])
    if not entries:
        raise SaneError("There is nothing to compare.\nGive --searchers some names, such as sane,random,bayes.")
    return list(entries.values())


def _epsilon(space: Space) -> list[Entry]:
    values = (0.0, 0.2, 0.5, 0.9, 1.0)
    return [Entry(f"ε = {value:g}", space, searcher_named({"name": "darts", "epsilon": value})) for value in values]


def _depth(space: Space) -> list[Entry]:
    spaces = {depth: replace(space, domains={**space.domains, "depth": [depth]}) for depth in range(1, 7)}
    return [Entry(f"depth {depth}", each, searcher_named("darts")) for depth, each in spaces.items()]


def _beside(space: Space, other: str, *searchers: str) -> list[Entry]:
    spaces = (space, load_space(other))
    return [Entry(f"{name} on {each.name}", each, searcher_named(name)) for name in searchers for each in spaces]


ABLATIONS: dict[str, Callable[[Space], list[Entry]]] = {
    "epsilon": _epsilon,
    "depth": _depth,
    "space": lambda space: _beside(space, "graphnas", "rl", "rl-shared"),
    "mlp": lambda space: _beside(space, "mlp", "random", "bayes"),
}


def ablated(ablation: str, space: Space) -> list[Entry]:
    if ablation not in ABLATIONS:
        raise unknown_name("ablation", ablation, ABLATIONS)
    entries = ABLATIONS[ablation](space)
    if len({entry.name for entry in entries}) < len(entries):
        raise SaneError(f"This ablation would compare the space {space.name} with itself.\nChoose another --space.")
    return entries
