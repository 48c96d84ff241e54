"""The commands and their options."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

import sane
from sane.cli.data_options import DataOptions, GraphOptions
from sane.cli.shared_options import (
    Device,
    Json,
    Memory,
    Plugins,
    Quiet,
    Refit,
    RunOptions,
    SearchOptions,
    count,
    option,
    with_groups,
)

app = typer.Typer(
    help="Find the best graph neural network for your graph.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


RunFolder = Annotated[Path, typer.Argument(help="The folder of a search or training.", show_default=False)]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"sane {sane.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


@app.command()
@with_groups(shared=SearchOptions, data=DataOptions)
def search(
    data: DataOptions,
    shared: SearchOptions,
    space: Annotated[str, option("A built-in space or a TOML file. Default: default.", metavar="NAME")] = "default",
    searcher: Annotated[str, option("sane (the default), or one from `sane list searchers`.", metavar="NAME")] = "sane",
    budget: Annotated[str | None, option("Use this much time in all, such as 5m.", metavar="TIME")] = None,
    epochs: Annotated[int | None, count("Epochs of the supernet.")] = None,
    seeds: Annotated[int | None, count("Final trainings. 0 stops at the architecture.")] = None,
    folds: Annotated[int | None, count("Cross-validate: a whole search for each of N test folds.")] = None,
    order: Annotated[int | None, option("darts: first or second order.", metavar="1|2")] = None,
    epsilon: Annotated[float | None, option("darts: how often a slot runs one random candidate.", metavar="P")] = None,
    refit: Refit = None,
    as_json: Json = False,
) -> None:
    """Search for an architecture, train the winner, and report it beside the baselines."""
    started = time.perf_counter()
    from sane.cli.output import show_folds, show_run

    tuning = {name: value for name, value in (("order", order), ("epsilon", epsilon)) if value is not None}
    own = {"space": space, "searcher": {"name": searcher, **tuning}, "budget": budget, "epochs": epochs, "seeds": seeds}
    arguments: dict[str, Any] = (
        data.arguments(shared.memory, in_folds=folds is not None) | shared.arguments() | own | {"refit": refit}
    )
    if folds is None:
        show_run(sane.search(**arguments, started=started), as_json)
    else:
        show_folds(sane.cross_validate(**arguments, folds=folds), as_json)


@app.command()
@with_groups(shared=RunOptions, data=DataOptions)
def train(
    architecture: Annotated[Path, typer.Argument(help="An architecture's JSON file.", show_default=False)],
    data: DataOptions,
    shared: RunOptions,
    sampler: Annotated[str | None, option("Default: the architecture's.", metavar="NAME")] = None,
    epochs: Annotated[int | None, count("The most epochs. Default: 2000.")] = None,
    patience: Annotated[
        int | None, count("Epochs to wait for a better one; 0 never stops. Default: 100 or more; fewer with a sampler.")
    ] = None,
    seeds: Annotated[int | None, count("Trainings, whose predictions are averaged. Default: 1.")] = None,
    refit: Refit = None,
    as_json: Json = False,
) -> None:
    """Train one architecture, on the graph it was found on or another."""
    from sane.cli.output import show_run

    own: dict[str, Any] = {"sampler": sampler, "epochs": epochs, "patience": patience, "seeds": seeds, "refit": refit}
    show_run(sane.train(architecture, **data.arguments(shared.memory), **shared.arguments(), **own), as_json)


@app.command()
@with_groups(shared=SearchOptions, data=DataOptions)
def compare(
    data: DataOptions,
    shared: SearchOptions,
    searchers: Annotated[
        str | None,
        option("Searchers, or hand-designed models such as gcn and gat-jk. Default: all searchers.", metavar="A,B"),
    ] = None,
    space: Annotated[str, option("A built-in space or a TOML file. Default: default.", metavar="NAME")] = "default",
    budget: Annotated[str, option("For each search, on one core. Default: 60s.", metavar="TIME")] = "60s",
    seeds: Annotated[int, count("Searches by each searcher. Default: 3.")] = 3,
    finals: Annotated[int, count("Trainings of each winner, after its time is up. Default: 0.")] = 0,
    as_json: Json = False,
) -> None:
    """Plot each searcher's best model so far against time."""
    from sane.cli.output import show_comparison

    own: dict[str, Any] = {"space": space, "budget": budget, "seeds": seeds, "finals": finals}
    own |= {} if searchers is None else {"searchers": searchers}
    show_comparison(sane.compare(**data.arguments(shared.memory), **shared.arguments(), **own), as_json)


@app.command()
@with_groups(shared=SearchOptions, data=DataOptions)
def ablate(
    ablation: Annotated[str, typer.Argument(help="epsilon, depth, space or mlp.", show_default=False)],
    data: DataOptions,
    shared: SearchOptions,
    space: Annotated[str, option("A built-in space or a TOML file. Default: paper.", metavar="NAME")] = "paper",
    budget: Annotated[str, option("For each search, on one core. Default: 30s.", metavar="TIME")] = "30s",
    seeds: Annotated[int, count("Trainings of each winner, after its time is up. Default: 3.")] = 3,
    repeats: Annotated[int, count("Searches with each setting. Default: 1.")] = 1,
    as_json: Json = False,
) -> None:
    """Run one of the SANE paper's ablations."""
    from sane.cli.output import show_comparison

    own: dict[str, Any] = {"space": space, "budget": budget, "seeds": seeds, "repeats": repeats}
    show_comparison(sane.ablate(ablation, **data.arguments(shared.memory), **shared.arguments(), **own), as_json)


@app.command()
@with_groups(data=GraphOptions)
def predict(
    run: RunFolder,
    data: GraphOptions,
    out: Annotated[Path, option("A .csv, .tsv or .parquet file to write.", metavar="FILE")],
    top: Annotated[int | None, count("Links: the best N that each source does not have yet. Default: 20.")] = None,
    pairs: Annotated[Path | None, option("Links: score this table's pairs instead.", metavar="FILE")] = None,
    embeddings: Annotated[bool, option("Write each node's embedding instead.", "--embeddings")] = False,
    device: Device = "auto",
    memory: Memory = None,
    plugins: Plugins = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Predict with a saved run, on its own graph or a new one."""
    from sane.cli.output import check_harmless, show_written

    given = data.given()
    given |= {key: value for key, value in (("top", top), ("pairs", pairs)) if value is not None}
    check_harmless(out, run, given.values())
    loaded = sane.load(run, device=device, plugins=plugins or ())
    rows = loaded.write(out, given.pop("dataset", None), embeddings=embeddings, memory=memory, **given)
    show_written(out, rows, as_json, quiet)


@app.command()
def export(
    run: RunFolder,
    format: Annotated[
        str, option("json (the default), or pyg: Python for torch and PyG alone.", metavar="NAME")
    ] = "json",
    out: Annotated[Path | None, option("Default: standard output.", metavar="FILE")] = None,
    plugins: Plugins = None,
) -> None:
    """Write a run's architecture as JSON, or as a model that runs without sane."""
    from sane.cli.output import check_harmless
    from sane.storage.atomic import write_text

    text = sane.load(run, plugins=plugins or ()).export(format)
    if out is None:
        typer.echo(text.encode(), nl=False)
    else:
        check_harmless(out, run, ())
        write_text(out, text)


@app.command("list")
def list_choices(
    what: Annotated[str, typer.Argument(help="datasets, spaces, searchers, aggregators, samplers, inputs, …")],
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """List what is registered."""
    from sane.cli.listing import show_listing

    show_listing(what, plugins or [], as_json)
