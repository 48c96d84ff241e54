import json
import os
import signal
import subprocess
import sys
import time
from functools import partial

import pandas as pd
import psutil
import pytest

from sane.cli import main

QUICK = ["--dataset", "demo:300", "--trials", "3", "--epochs", "4", "--seeds", "1"]
PLUGIN = """
import torch
import sane

open("ran", "w").close()


@sane.aggregator("plugged")
class Plugged(torch.nn.Linear):
    '''A sum of one's own.'''

    def forward(self, x, adjacency):
        return super().forward(sane.primitives.sum_messages(adjacency, x[adjacency.senders]))
"""


@pytest.fixture
def sane(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["sane", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capsys.readouterr()

    return call


def in_new_process(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def test_help_imports_nothing_heavy():
    done = in_new_process("-X", "importtime", "-m", "sane", "search", "--help")
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in imported
    assert not imported & {"torch", "numpy", "pandas"}


def test_search_export_train_and_predict(sane, tmp_path):
    status, out, err = sane("search", *QUICK)
    (folder,) = (tmp_path / "runs").iterdir()
    assert status == 0 and "GCN" in out and "MLP" in out and "report.html" in out
    assert "Best so far" in err and "\x1b" not in err
    status, out, err = sane("search", *QUICK, "--json", "--quiet")
    assert json.loads(out)["test"] == json.loads((folder / "result.json").read_text())["test"] and not err
    assert sane("export", str(folder))[1] == (folder / "architecture.json").read_text()
    sane("export", str(folder), "--format", "pyg", "--out", "model.py")
    assert "import sane" not in (tmp_path / "model.py").read_text(encoding="utf-8")
    _, out, _ = sane(
        "train", str(folder / "architecture.json"), "--dataset", "DEMO:400", "--epochs", "5", "--seeds", "2", "--json"
    )
    assert len(json.loads(out)["test"]["scores"]) == 2 and json.loads(out)["baselines"] == {}
    sane("predict", str(folder), "--out", "again.csv")
    assert (tmp_path / "again.csv").read_bytes() == (folder / "predictions.csv").read_bytes()
    sane("predict", str(folder), "--dataset", "demo:400", "--embeddings", "--out", "e.parquet")
    assert len(pd.read_parquet(tmp_path / "e.parquet")) == 400
    assert sane("predict", str(folder), "--out", str(folder / "predictions.csv"))[0] == 2


@pytest.mark.parametrize(
    ("what", "name"),
    [
        ("datasets", "cora"),
        ("spaces", "paper"),
        ("searchers", "darts"),
        ("aggregators", "geniepath"),
        ("samplers", "full"),
    ],
)
def test_listings_name_what_is_registered(sane, what, name):
    assert name in [line.split()[0] for line in sane("list", what)[1].splitlines()]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("search --dataset corra", "Did you mean 'cora'"),
        ("search --searcher dart", "Did you mean 'darts'"),
        ("search --space papre", "Did you mean 'paper'"),
        ("search --space missing.toml", "missing.toml"),
        ("search --metric acuracy", "Did you mean 'accuracy'"),
        ("search --device gpu", "auto, cpu, cuda"),
        ("search --budget soon", "90s, 5m or 1h"),
        ("search --epsilon 0.2", "sane takes no options"),
        ("search --searcher darts --order 3", "1 or 2"),
        ("search --plugin missing.py", "missing.py"),
        ("search --dataset demo --target y", "--target"),
        ("search --nodes nodes.csv", "--target"),
        ("train missing.json", "missing.json"),
        ("export .", "not a run folder"),
        ("list dataset", "Did you mean 'datasets'"),
    ],
)
def test_a_mistake_exits_with_2_and_a_short_message(sane, tmp_path, arguments, expected):
    status, out, err = sane(*arguments.split())
    assert (status, out) == (2, "")
    assert expected in err and len(err.splitlines()) <= 4
    assert not list(tmp_path.iterdir())


def test_a_plugin_is_searched_and_later_runs_only_when_asked(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "mine.toml").write_text('aggregator = ["plugged"]')
    searched = in_new_process(
        "-m", "sane", "search", *QUICK, "--plugin", "mine.py", "--space", "mine.toml", "--out", "run", cwd=tmp_path
    )
    assert "plugged" in searched.stdout
    (tmp_path / "ran").unlink()
    refused = in_new_process("-m", "sane", "predict", "run", "--out", "p.csv", cwd=tmp_path)
    assert refused.returncode == 2 and "mine.py" in refused.stderr and not (tmp_path / "ran").exists()
    assert (
        in_new_process("-m", "sane", "predict", "run", "--out", "p.csv", "--plugin", "mine.py", cwd=tmp_path).returncode
        == 0
    )


def test_an_installed_plugin_is_found_by_its_entry_point(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info" / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info" / "entry_points.txt").write_text("[sane.plugins]\nmine = mine\n")
    assert "A sum of one's own." in in_new_process("-m", "sane", "list", "aggregators", cwd=tmp_path).stdout


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_a_stopped_command_leaves_no_process_and_keeps_its_journal(tmp_path, how):
    journal = tmp_path / "run" / "journal.jsonl"
    command = [sys.executable, "-m", "sane", "search", "--workers", "2", "--out", journal.parent]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        while process.poll() is None and not (journal.exists() and journal.read_text().count("\n") >= 2):
            time.sleep(0.1)
        children = psutil.Process(process.pid).children()
        process.send_signal(getattr(signal, how))
        # The pipe closes only when the workers, which share it, have ended too.
        assert "Traceback" not in process.communicate(timeout=120)[1]
    assert children and process.returncode in (130, -signal.SIGKILL)
    assert journal.read_text().count("\n") >= 2
