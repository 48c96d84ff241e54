"""`sane list`: the registered names, each with the first line of its description."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sane.errors import unknown_name
from sane.space import registry
from sane.space.plugins import load_installed_plugins, load_plugin


def _datasets() -> dict[str, str]:
    from sane.data.named import NAMED

    demo = {"demo": "A generated graph that needs no download; demo:N has N nodes"}
    return demo | {name: entry.description for name, entry in NAMED.items()}


def _spaces() -> dict[str, str]:
    from sane.space.space import builtin_spaces, load_space

    return {name: f"{load_space(name).description} ({path})" for name, path in builtin_spaces().items()}


def _registered(choices: registry.Registry) -> dict[str, str]:
    load_installed_plugins()
    return {name: (entry.__doc__ or "").strip().partition("\n")[0] for name, entry in choices.entries.items()}


_LISTINGS: dict[str, Callable[[], dict[str, str]]] = {
    "datasets": _datasets,
    "spaces": _spaces,
    **{name: partial(_registered, choices) for name, choices in registry.REGISTRIES.items()},
}


def show_listing(what: str, plugins: list[Path], as_json: bool) -> None:
    if what.lower() not in _LISTINGS:
        raise unknown_name("listing", what, _LISTINGS)
    for plugin in plugins:
        load_plugin(plugin)
    entries = _LISTINGS[what.lower()]()
    if as_json:
        print(json.dumps(entries, indent=2))
        return
    width = max(map(len, entries))
    for name, description in entries.items():
        print(f"{name:<{width}}  {description}".rstrip())
