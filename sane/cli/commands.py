"""The commands and their options."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sane
from sane.cli.data_options import DataOptions, GraphOptions, with_options

if TYPE_CHECKING:
    from sane.commands.command import Destination

app = typer.Typer(
    help="Find the best graph neural network for your graph.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _option(text: str, *flags: str, metavar: str | None = None) -> Any:
    return typer.Option(*flags, help=text, metavar=metavar, show_default=False)


def _count(text: str) -> Any:
    return _option(text, metavar="N")


RunFolder = Annotated[Path, typer.Argument(help="The folder of a search or training.", show_default=False)]
Seed = Annotated[int, _count("Seeds the search and the weights, not the split. Default: 0.")]
Refit = Annotated[bool, _option("After scoring, train the saved models on all known labels.", "--refit")]
Workers = Annotated[int | None, _count("Trainings at a time. Default: one a core.")]
Device = Annotated[str, _option("auto, cpu or cuda.", metavar="NAME")]
Memory = Annotated[str | None, _option("Plan for this much, such as 8GB.", metavar="SIZE")]
Plugins = Annotated[list[Path] | None, _option("A Python file that registers choices.", "--plugin", metavar="FILE")]
Out = Annotated[Path | None, _option("The run folder. Default: one under runs/.", metavar="DIR")]
Json = Annotated[bool, _option("Print the result alone, as JSON.", "--json")]
Quiet = Annotated[bool, _option("Show no progress.", "--quiet", "-q")]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"sane {sane.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


def _destination(out: Path | None) -> "Destination":
    from sane.commands.command import Destination

    return Destination(out, parent=Path("runs"))


@app.command()
@with_options(DataOptions)
def search(
    data: DataOptions,
    space: Annotated[str, _option("A built-in space or a TOML file. Default: default.", metavar="NAME")] = "default",
    searcher: Annotated[str, _option("sane (the default) or darts.", metavar="NAME")] = "sane",
    budget: Annotated[str | None, _option("Use this much time in all, such as 5m.", metavar="TIME")] = None,
    trials: Annotated[int | None, _count("Train this many candidates.")] = None,
    epochs: Annotated[int | None, _count("Epochs of the supernet.")] = None,
    seeds: Annotated[int | None, _count("Final trainings. 0 stops at the architecture.")] = None,
    order: Annotated[int | None, _option("darts: first or second order.", metavar="1|2")] = None,
    epsilon: Annotated[float | None, _option("darts: how often a slot runs one random candidate.", metavar="P")] = None,
    seed: Seed = 0,
    refit: Refit = False,
    workers: Workers = None,
    device: Device = "auto",
    memory: Memory = None,
    plugins: Plugins = None,
    out: Out = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Search for an architecture, train the winner, and report it beside the baselines."""
    started = time.perf_counter()
    from sane.cli.output import show_run

    tuning = {name: value for name, value in (("order", order), ("epsilon", epsilon)) if value is not None}
    run = sane.search(
        **data.arguments(),
        space=space,
        searcher={"name": searcher, **tuning},
        budget=budget,
        trials=trials,
        epochs=epochs,
        seeds=seeds,
        seed=seed,
        refit=refit,
        workers=workers,
        device=device,
        memory=memory,
        plugins=plugins or (),
        out=_destination(out),
        quiet=quiet,
        started=started,
    )
    show_run(run, as_json)


@app.command()
@with_options(DataOptions)
def train(
    architecture: Annotated[Path, typer.Argument(help="An architecture's JSON file.", show_default=False)],
    data: DataOptions,
    sampler: Annotated[str | None, _option("Default: the architecture's.", metavar="NAME")] = None,
    epochs: Annotated[int | None, _count("The most epochs. Default: 2000.")] = None,
    patience: Annotated[
        int | None, _count("Epochs to wait for a better one; 0 never stops. Default: 100 or more.")
    ] = None,
    seeds: Annotated[int | None, _count("Trainings, whose predictions are averaged. Default: 1.")] = None,
    seed: Seed = 0,
    refit: Refit = False,
    workers: Workers = None,
    device: Device = "auto",
    memory: Memory = None,
    plugins: Plugins = None,
    out: Out = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Train one architecture, on the graph it was found on or another."""
    from sane.cli.output import show_run

    run = sane.train(
        architecture,
        **data.arguments(),
        sampler=sampler,
        epochs=epochs,
        patience=patience,
        seeds=seeds,
        seed=seed,
        refit=refit,
        workers=workers,
        device=device,
        memory=memory,
        plugins=plugins or (),
        out=_destination(out),
        quiet=quiet,
    )
    show_run(run, as_json)


@app.command()
@with_options(GraphOptions)
def predict(
    run: RunFolder,
    data: GraphOptions,
    out: Annotated[Path, _option("A .csv, .tsv or .parquet file to write.", metavar="FILE")],
    embeddings: Annotated[bool, _option("Write each node's embedding instead.", "--embeddings")] = False,
    device: Device = "auto",
    plugins: Plugins = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Predict with a saved run, on its own graph or a new one."""
    from sane.cli.output import check_harmless, show_written
    from sane.runs.tables import write_table

    given = data.given()
    check_harmless(out, run, given.values())
    loaded = sane.load(run, device=device, plugins=plugins or ())
    table = loaded.predict(given.pop("dataset", None), embeddings=embeddings, **given)
    write_table(table, out)
    show_written(out, len(table), as_json, quiet)


@app.command()
def export(
    run: RunFolder,
    format: Annotated[
        str, _option("json (the default), or pyg: Python for torch and PyG alone.", metavar="NAME")
    ] = "json",
    out: Annotated[Path | None, _option("Default: standard output.", metavar="FILE")] = None,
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
