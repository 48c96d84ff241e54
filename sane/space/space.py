"""A search space: named decisions, read from TOML, that together make an architecture."""

import math
import random
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sane.errors import SaneError, unknown_name
from sane.space.architecture import (
    FORMAT,
    KEYS,
    MAX_DEPTH,
    PAIRED_KEYS,
    Architecture,
    Layer,
    Training,
    can_list_relations,
    mismatch,
    unmet_need,
)
from sane.space.choice import Choice
from sane.space.files import explain, read_document

MAX_EXTENDS = 16
TAKEN_OR_LEFT = [True, False]  # a family of relations, by a layer


@dataclass(frozen=True)
class Range:
    """Every number from `low` to `high`: whole numbers if both are."""

    low: float
    high: float
    log: bool = False

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def nearest(self, value: float) -> float:
        value = round(value) if self.whole else float(f"{value:.3g}")
        return min(max(value, self.low), self.high)


Domain = list[Any] | Range
Decisions = dict[str, Any]  # for instance {"depth": 2, "layers.0.aggregator": "gcn", "width": 64, …}
Chooser = Callable[[str, Domain], Any]

_DEFAULTS: Decisions = {
    "depth": 3,
    "aggregator": "gcn",
    "skip": True,
    **{
        key: getattr(setting.default, "name", setting.default)
        for key, setting in Architecture.model_fields.items()
        if key not in ("format", "layers", "inputs", "training")
    },
    **{f"training.{key}": value for key, value in Training()},
}


def draw(domain: Domain, rng: random.Random) -> Any:
    if isinstance(domain, list):
        return rng.choice(domain)
    if domain.log:
        return domain.nearest(math.exp(rng.uniform(math.log(domain.low), math.log(domain.high))))
    if domain.whole:
        return rng.randint(int(domain.low), int(domain.high))
    return domain.nearest(rng.uniform(domain.low, domain.high))


def kind_of(decision: str) -> str:
    """The decision's name without its layer: `aggregator` for `layers.0.aggregator`."""
    return decision.split(".", 2)[2] if decision.startswith("layers.") else decision


def name_of(value: Any) -> Any:
    return value["name"] if isinstance(value, dict) else value


def nearest(domain: Domain, wish: Any) -> Any:
    """The value closest to `wish`; the first one where nothing is close."""
    if isinstance(domain, Range):
        return domain.nearest((domain.low + domain.high) / 2 if wish is None else wish)
    if wish in domain:
        return domain[domain.index(wish)]
    if all(isinstance(value, int | float) for value in [wish, *domain]):
        return min(domain, key=lambda value: abs(value - wish))
    return next((value for value in domain if name_of(value) == name_of(wish)), domain[0])


@dataclass(frozen=True)
class Space:
    """A supernet can choose `aggregator`, `skip`, `relations` and `layer_aggregator`; trials decide the rest."""

    name: str
    domains: Mapping[str, Domain]
    inputs: tuple[Any, ...] = ()  # each is taken or left
    description: str = ""
    layer_domains: Mapping[str, Domain] = field(default_factory=dict)  # settings that each layer decides for itself
    fixed: Mapping[str, Domain] = field(default_factory=dict)  # single decisions, such as one layer's aggregator
    families: Mapping[str, str] = field(default_factory=dict)  # of the graph's relations: see graph/families.py

    def build(self, choose: Chooser) -> tuple[Architecture, Decisions]:
        """Ask `choose` for each decision that arises. Options arise only when their choice is taken."""
        decisions: Decisions = {}

        def decide(name: str, domain: Domain) -> Any:
            decisions[name] = value = choose(name, self.fixed.get(name, domain))
            return with_options(name, value)

        def with_options(name: str, value: Any) -> Any:
            if not isinstance(value, dict):
                return value
            return {
                key: decide(f"{name}.{value['name']}.{key}", option) if isinstance(option, list | Range) else option
                for key, option in value.items()
            }

        each_layer = {key: self.domains[key] for key in ("aggregator", "skip")} | dict(self.layer_domains)
        layers = [
            {key: decide(f"layers.{index}.{key}", domain) for key, domain in each_layer.items()}
            for index in range(decide("depth", self.domains["depth"]))
        ]
        if not any(layer["skip"] for layer in layers):
            layers[-1]["skip"] = decisions[f"layers.{len(layers) - 1}.skip"] = True
        general = {key: domain for key, domain in self.domains.items() if key not in (*_PER_LAYER, "relations")}
        settings = {key: decide(key, domain) for key, domain in general.items()}
        _reconcile(settings)
        if self.searches_relations(settings) and decide("relations", self.domains["relations"]) == "some":
            for index, layer in enumerate(layers):
                taken = {name: decide(f"layers.{index}.relations.{name}", TAKEN_OR_LEFT) for name in self.family_names}
                if not all(taken.values()):
                    layer["relations"] = [relation for relation, name in self.families.items() if taken[name]]
        for layer in layers:
            if "head_width" in layer:
                layer["width"] = layer.pop("head_width") * layer.get("heads", settings["heads"])
        settings["inputs"] = [
            with_options("inputs", entry) for entry in self.inputs if decide(f"inputs.{name_of(entry)}", [False, True])
        ]
        return Architecture.from_dict(_document(layers, settings)), decisions

    @property
    def family_names(self) -> list[str]:
        return list(dict.fromkeys(self.families.values()))

    def searches_relations(self, settings: Decisions) -> bool:
        """Whether, with these settings, layers may read only some relations."""
        is_open = len(self.family_names) > 1 and "relations" in self.domains and "some" in self.listed("relations")
        return is_open and can_list_relations({key: Choice.model_validate(settings[key]) for key in PAIRED_KEYS})

    def listed(self, key: str) -> list[Any]:
        """The values of a decision that cannot be a range."""
        domain = self.domains[key]
        assert isinstance(domain, list)
        return domain

    def identity(self) -> dict[str, str]:
        """What tells it from another space, as JSON."""
        layers = {f"layers.{key}": domain for key, domain in self.layer_domains.items()}
        return {key: repr(domain) for key, domain in {**self.domains, **layers, "inputs": self.inputs}.items()}

    def sample(self, rng: random.Random) -> tuple[Architecture, Decisions]:
        return self.build(lambda _, domain: draw(domain, rng))

    def closest(self, wishes: Decisions) -> tuple[Architecture, Decisions]:
        """The member most like `wishes`, in which a bare `aggregator` or `skip` speaks for every layer."""
        wishes = _DEFAULTS | wishes

        def choose(name: str, domain: Domain) -> Any:
            return nearest(domain, wishes.get(name, wishes.get(kind_of(name))))

        return self.build(choose)

    def listing(self, domains: Mapping[str, Domain]) -> "Space":
        """This space with other values for some decisions."""
        return replace(self, domains={**self.domains, **domains})

    def fixing(self, wishes: Decisions) -> "Space":
        """This space with some decisions narrowed to the one value nearest a wish."""
        fixed = {key: [nearest(self.domains.get(kind_of(key), TAKEN_OR_LEFT), wish)] for key, wish in wishes.items()}
        general = {key: fixed.pop(key) for key in wishes if key in self.domains}
        return replace(self, domains={**self.domains, **general}, fixed={**self.fixed, **fixed})


PLAINEST = Space("", {key: [value] for key, value in _DEFAULTS.items()})  # what a space file starts from
_PER_LAYER = ("depth", "aggregator", "skip")
_LAYER_KEYS = [*(key for key in Layer.model_fields if key not in (*_PER_LAYER, "relations")), "head_width"]


def _reconcile(settings: Decisions) -> None:
    """Bend the choices that another one rules out."""
    while unmet := unmet_need(choices := {key: Choice.model_validate(settings[key]) for key in PAIRED_KEYS}):
        settings[unmet[1].key] = unmet[1].names[0]
    if mismatch(choices["sampler"], choices["propagation"]):
        settings["sampler"] = "full"  # such a propagation makes its own batches


def _document(layers: list[dict[str, Any]], settings: Decisions) -> dict[str, Any]:
    training = {key.removeprefix("training."): value for key, value in settings.items() if key.startswith("training.")}
    network = {key: value for key, value in settings.items() if not key.startswith("training.")}
    return {"format": FORMAT, "layers": layers, **network, "training": training}


def builtin_spaces() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # The wheel holds the folder inside the package; a checkout holds it beside the package.
    folder = package / "search_spaces" if (package / "search_spaces").is_dir() else package.parent / "search_spaces"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_space(source: "str | Path | Space") -> Space:
    """A built-in space by name, or a TOML file."""
    if isinstance(source, Space):
        return source
    return (
        _builtin(name)
        if (name := str(source).casefold()) in builtin_spaces()
        else _load(_locate(str(source), Path()), ())
    )


@cache
def _builtin(name: str) -> Space:
    return _load(builtin_spaces()[name], ())


def _locate(source: str, folder: Path) -> Path:
    builtin = builtin_spaces()
    if source.casefold() in builtin:
        return builtin[source.casefold()]
    if Path(source).suffix or (folder / source).is_file():
        return folder / source
    raise SaneError(f"{unknown_name('space', source, builtin)}\nOr give the path of a TOML file.")


def _load(path: Path, children: tuple[Path, ...]) -> Space:
    if path.resolve() in children or len(children) > MAX_EXTENDS:
        raise SaneError(f"{path} extends itself, or lies over {MAX_EXTENDS} files deep. Mend its `extends`.")
    table = read_document(path, "space file", tomllib.loads)
    description = str(table.pop("description", ""))
    if "extends" in table:
        base = _load(_locate(str(table.pop("extends")), path.parent), (*children, path.resolve()))
    else:
        base = PLAINEST
    for group in ("training", "layers"):
        if isinstance(table.get(group), dict):
            table |= {f"{group}.{key}": value for key, value in table.pop(group).items()}
    domains = {}
    for key, value in table.items():
        try:
            domains[key] = _checked_domain(key, value)
        except SaneError as error:
            raise SaneError(f"{path} is not a valid space.\n{key}: {error}") from None
    inputs = domains.pop("inputs", base.inputs)
    assert not isinstance(inputs, Range)
    of_layers = {key: domain for key, domain in base.layer_domains.items() if key not in domains}
    of_layers |= {key: domains.pop(f"layers.{key}") for key in _LAYER_KEYS if f"layers.{key}" in domains}
    if {"width", "head_width"} <= of_layers.keys():
        raise SaneError(f"{path} is not a valid space.\nlayers: Give width or head_width, not both.")
    return Space(path.stem, {**base.domains, **domains}, tuple(inputs), description, of_layers)


def _checked_domain(key: str, written: Any) -> Domain:
    if key not in (keys := [*_DEFAULTS, "inputs", "relations", *(f"layers.{key}" for key in _LAYER_KEYS)]):
        raise unknown_name("key", key, [*keys, "extends", "description"])
    if key == "inputs" and written == []:
        return []
    domain = _domain(written)
    for value in _examples(domain):
        _check_value(key, value)
    return domain


def _domain(written: Any) -> Domain:
    if isinstance(written, dict) and "name" not in written:
        return _range(written)
    if written == []:
        raise SaneError("The list is empty. Give at least one value.")
    values = written if isinstance(written, list) else [written]
    return [_with_option_domains(value) if isinstance(value, dict) else value for value in values]


def _with_option_domains(choice: dict[str, Any]) -> dict[str, Any]:
    return {key: _domain(option) if isinstance(option, list | dict) else option for key, option in choice.items()}


def _range(written: dict[str, Any]) -> Range:
    low, high, log = written.get("low"), written.get("high"), written.get("log", False)
    numbers = type(low) in (int, float) and type(high) in (int, float)
    if not numbers or not isinstance(log, bool) or written.keys() - {"low", "high", "log"}:
        raise SaneError("Write a range as { low = 0.001, high = 0.1, log = true }, where log is optional.")
    domain = Range(written["low"], written["high"], log)
    if not domain.low <= domain.high or (log and domain.low <= 0):
        raise SaneError("low must not exceed high, and must be above 0 on a log scale.")
    return domain


def _examples(domain: Domain) -> Iterator[Any]:
    """Values that between them hold every entry, range end and option of the domain."""
    for value in domain if isinstance(domain, list) else [domain.low, domain.high]:
        if not isinstance(value, dict):
            yield value
            continue
        options = {key: list(_examples(o)) if isinstance(o, list | Range) else [o] for key, o in value.items()}
        first = {key: examples[0] for key, examples in options.items()}
        yield from (first | {key: example} for key, examples in options.items() for example in examples)


def _check_value(key: str, value: Any) -> None:
    try:
        if key == "depth":
            if type(value) is not int or not 1 <= value <= MAX_DEPTH:
                raise SaneError(f"Give whole numbers from 1 to {MAX_DEPTH}, not {value!r}.")
        elif key == "relations":
            if value not in ("all", "some"):
                raise SaneError(f'Give "all", or "some" to let each layer take or leave each relation, not {value!r}.')
        elif key in _PER_LAYER or key.startswith("layers."):
            Layer.model_validate({"aggregator": "gcn", key.removeprefix("layers.").removeprefix("head_"): value})
        else:
            settings = {key: [value] if key == "inputs" else value}
            Architecture.model_validate(_document([{"aggregator": "gcn"}], settings))
    except ValidationError as error:
        raise SaneError(explain(error, KEYS, located=False)) from None
