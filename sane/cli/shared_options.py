"""The options that several commands share, other than those of the data."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer


def option(text: str, *flags: str, metavar: str | None = None) -> Any:
    return typer.Option(*flags, help=text, metavar=metavar, show_default=False)


def count(text: str) -> Any:
    return option(text, metavar="N")


Refit = Annotated[
    bool | None,
    option(
        "After scoring, train the saved models on all known labels. Default: only for rankings.", "--refit/--no-refit"
    ),
]
Device = Annotated[str, option("auto, cpu or cuda.", metavar="NAME")]
Memory = Annotated[str | None, option("Plan for this much, such as 8GB.", metavar="SIZE")]
Plugins = Annotated[list[Path] | None, option("A Python file that registers choices.", "--plugin", metavar="FILE")]
Json = Annotated[bool, option("Print the result alone, as JSON.", "--json")]
Quiet = Annotated[bool, option("Show no progress.", "--quiet", "-q")]


@dataclass
class RunOptions:
    seed: Annotated[int, count("Seeds the search and the weights, not the split. Default: 0.")] = 0
    workers: Annotated[int | None, count("Trainings at a time. Default: one a core.")] = None
    device: Device = "auto"
    memory: Memory = None
    plugins: Plugins = None
    out: Annotated[Path | None, option("The run folder. Default: one under runs/.", metavar="DIR")] = None
    quiet: Quiet = False

    def arguments(self) -> dict[str, Any]:
        from sane.commands.command import Destination

        return asdict(self) | {"plugins": self.plugins or (), "out": Destination(self.out, parent=Path("runs"))}


@dataclass
class SearchOptions(RunOptions):
    trials: Annotated[int | None, count("Train this many candidates; under a budget, at most.")] = None
    max_parameters: Annotated[str | None, count("Leave out larger networks, such as over 50k.")] = None
    max_inference_time: Annotated[
        str | None, option("Leave out networks that take longer to predict every node, such as 5ms.", metavar="TIME")
    ] = None
    ray: Annotated[str | None, option("Train on the Ray cluster at this address.", metavar="ADDRESS")] = None


def with_groups(**groups: type) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Offer each dataclass's fields as options of a command, which receives them together under the group's name."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        fields = {name: inspect.signature(group).parameters for name, group in groups.items()}
        own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name not in groups]
        shared = [parameter for each in fields.values() for parameter in each.values()]
        parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*own, *shared)]

        @wraps(command)
        def gathered(**given: Any) -> None:
            made = {name: groups[name](**{key: given.pop(key) for key in each}) for name, each in fields.items()}
            command(**made, **given)

        gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return gathered

    return decorate
