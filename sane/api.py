"""The Python interface. The command line is a thin layer over it."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sane.commands.command import Destination
from sane.commands.compare import CompareCommand, Contest
from sane.commands.cross_validation import CrossValidation, cross_validated
from sane.commands.entries import BUILT_IN, SearcherLike, ablated, compared, searcher_named
from sane.commands.options import Options
from sane.commands.search import SearchCommand, Strategy
from sane.commands.train import TrainCommand
from sane.data.load import load_dataset
from sane.errors import SaneError, unknown_name
from sane.report.progress import Progress
from sane.runs.comparison import Comparison
from sane.runs.graph_model import GraphModel
from sane.runs.model import Model
from sane.runs.run import Run
from sane.searchers.listener import Listener
from sane.space.architecture import Architecture
from sane.space.plugins import load_plugin
from sane.space.space import Space, load_space
from sane.training.team import is_follower

ArchitectureLike = Architecture | Mapping[str, Any] | str | Path
Files = Iterable[str | Path] | str | Path


def search(
    data: object = None,
    *,
    space: str | Path | Space = "default",
    searcher: SearcherLike = "sane",
    budget: str | float | None = None,
    trials: int | None = None,
    epochs: int | None = None,
    seeds: int | None = None,
    max_parameters: str | int | None = None,
    max_inference_time: str | float | None = None,
    seed: int = 0,
    refit: bool | None = None,
    workers: int | None = None,
    ray: str | None = None,
    device: str = "auto",
    memory: str | float | None = None,
    plugins: Files = (),
    out: str | Path | Destination | None = None,
    quiet: bool = False,
    started: float | None = None,
    **data_options: Any,
) -> Run:
    """Find an architecture for `data`, train it `seeds` times, and score it beside the baselines.

    `data` is a data set's name, a graph file, a PyG `Data` or the result of `from_tables`; `data_options` are
    `split`, `directed`, `inductive`, `task` and `metric`. Without `out`, the run lives in a temporary folder
    until it is saved. `started` is the `time.perf_counter()` from which `budget` counts.
    docs/reference.md describes the other options.
    """
    started = started or time.perf_counter()
    options = Options.checked(**locals())
    loaded = _load_plugins(plugins)
    strategy = Strategy(load_space(space), searcher_named(searcher))
    dataset = load_dataset(data, memory=options.memory, **data_options)
    with _listener(quiet) as listener:
        return SearchCommand(strategy, dataset, options, loaded, listener, started).execute(_destination(out))


def cross_validate(
    data: object = None, *, folds: int = 10, out: str | Path | Destination | None = None, **options: Any
) -> CrossValidation:
    """Run a whole `search`, with these options, for each of `folds` stratified test folds.

    Give tables as `functools.partial(from_tables, …)`.
    """
    return cross_validated(search, data, folds, _destination(out), options)


def train(
    architecture: ArchitectureLike,
    data: object = None,
    *,
    sampler: str | Mapping[str, Any] | None = None,
    epochs: int | None = None,
    patience: int | None = None,
    seeds: int | None = None,
    seed: int = 0,
    refit: bool | None = None,
    workers: int | None = None,
    device: str = "auto",
    memory: str | float | None = None,
    plugins: Files = (),
    out: str | Path | Destination | None = None,
    quiet: bool = False,
    **data_options: Any,
) -> Run:
    """Train one architecture on `data`. The options are those of `search`; `patience=0` never stops early."""
    started = time.perf_counter()
    options = Options.checked(**locals())
    loaded = _load_plugins(plugins)
    chosen = _architecture(architecture)
    if sampler is not None:
        chosen = chosen.replace(sampler=sampler)
    dataset = load_dataset(data, memory=options.memory, **data_options)
    with _listener(quiet) as listener:
        return TrainCommand(chosen, dataset, options, loaded, listener, started).execute(_destination(out))


def compare(
    data: object = None,
    *,
    searchers: str | Iterable[SearcherLike] = BUILT_IN,
    space: str | Path | Space = "default",
    budget: str | float = "60s",
    seeds: int = 3,
    finals: int = 0,
    plugins: Files = (),
    **options: Any,
) -> Comparison:
    """Run each of `searchers` from `seeds` seeds, for `budget` on one core each time, and plot their progress.

    Hand-designed models such as `gcn` and `gat-jk` may stand among the searchers. With `finals`, each winner is
    then trained that many times. The other options are those of `search`.
    """
    loaded = _load_plugins(plugins)
    entries = partial(compared, searchers if isinstance(searchers, str) else list(searchers))
    if seeds == 0:
        raise SaneError("With --seeds 0 there is nothing to compare.\nGive 1 or more.")
    return _contest(Contest(entries, load_space(space), seeds, finals), data, loaded, budget=budget, **options)


def ablate(
    ablation: str,
    data: object = None,
    *,
    space: str | Path | Space = "paper",
    budget: str | float = "30s",
    seeds: int = 3,
    repeats: int = 1,
    plugins: Files = (),
    **options: Any,
) -> Comparison:
    """One of the SANE paper's ablations: `epsilon`, `depth`, `space` or `mlp`.

    Each setting is searched `repeats` times, and each winner trained `seeds` times. The rest is as in `compare`.
    """
    loaded = _load_plugins(plugins)
    contest = Contest(partial(ablated, ablation), load_space(space), repeats, seeds, ablation)
    return _contest(contest, data, loaded, budget=budget, **options)


def _contest(
    contest: Contest,
    data: object,
    plugins: dict[str, str],
    *,
    budget: str | float,
    trials: int | None = None,
    max_parameters: str | int | None = None,
    max_inference_time: str | float | None = None,
    seed: int = 0,
    workers: int | None = None,
    ray: str | None = None,
    device: str = "auto",
    memory: str | float | None = None,
    out: str | Path | Destination | None = None,
    quiet: bool = False,
    **data_options: Any,
) -> Comparison:
    started = time.perf_counter()
    options = Options.checked(**locals(), repeats=contest.repeats, finals=contest.finals)
    contest.entries(contest.space)  # a wrong name is refused before the data is read
    if options.budget is None:
        raise SaneError("Searchers are compared over equal times.\nGive a --budget, such as 60s.")
    dataset = load_dataset(data, memory=options.memory, **data_options)
    with _listener(quiet) as listener:
        return CompareCommand(contest, dataset, options, plugins, listener, started).execute(_destination(out))


def load(folder: str | Path, *, device: str = "auto", plugins: Files = ()) -> Run:
    """A saved run. Only the plugin files that are passed here are executed."""
    _load_plugins(plugins)
    return Run(Path(folder).expanduser(), device)


def build(
    architecture: ArchitectureLike, in_channels: int, out_channels: int, *, task: str = "node", edge_channels: int = 0
) -> Model:
    """An untrained `nn.Module`: `model(x, edge_index)` gives a row of logits for each node.

    With `task="graph"`, `model(x, edge_index, batch)` gives one for each graph; with `edge_channels` too, it also
    takes an `edge_attr` of that many columns.
    """
    if task == "graph":
        return GraphModel(_architecture(architecture), in_channels, out_channels, edge_channels)
    if task != "node":
        raise unknown_name("task", task, ["node", "graph"])
    if edge_channels:
        raise SaneError('Only whole graphs have edge features.\nLeave out edge_channels, or use task="graph".')
    return Model(_architecture(architecture), in_channels, out_channels)


def _architecture(given: ArchitectureLike) -> Architecture:
    return Architecture.load(given) if isinstance(given, str | Path) else Architecture.from_dict(given)


def _load_plugins(files: Files) -> dict[str, str]:
    return dict(map(load_plugin, [files] if isinstance(files, str | Path) else files))


def _destination(out: str | Path | Destination | None) -> Destination:
    return out if isinstance(out, Destination) else Destination(None if out is None else Path(out).expanduser())


@contextmanager
def _listener(quiet: bool) -> Iterator[Listener]:
    if quiet or is_follower():
        yield Listener()
    else:
        with Progress() as progress:
            yield progress
