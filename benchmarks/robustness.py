"""Workers, budgets and kills, through the command line on Cora.

Budgets are timed over the whole process. Workers: `--searcher random --space paper --trials 60 --seeds 0`,
with one thread each. Kills: a search of 12 trials on 2 workers is sent SIGKILL at a random moment up to three times,
and started again; its trials and its winner are then compared with an undisturbed search's.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from functools import partial

from common import publish, remembered, table

import sane
from sane.commands.entries import BUILT_IN

BUDGET = 15


def command(folder, *options):
    return [sys.executable, "-m", "sane", "search", "--dataset", "cora", "--out", folder, "--quiet", *map(str, options)]


def timed(*options, **environment):
    """The seconds of the whole process, and those from the first trial's end to the last one's."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run(command(folder, *options), stdout=subprocess.DEVNULL, env=os.environ | environment, check=True)
        wall, ends = time.perf_counter() - start, sane.load(folder).trials.seconds
        return [wall, ends.max() - ends.min()]


def trials_on(workers):
    options = ["--searcher", "random", "--space", "paper", "--trials", 60, "--seeds", 0, "--workers", workers]
    return timed(*options, OMP_NUM_THREADS="1")


def killed(searcher):
    """How often it was killed, and whether it ended as an undisturbed one does."""
    options = ["--searcher", searcher, "--space", "paper", "--trials", 12, "--seeds", 0, "--workers", 2]
    rng, kills = random.Random(searcher), 0
    with tempfile.TemporaryDirectory() as calm, tempfile.TemporaryDirectory() as disturbed:
        start = time.perf_counter()
        subprocess.run(command(calm, *options), stdout=subprocess.DEVNULL, check=True)
        whole = time.perf_counter() - start
        while True:
            seconds = rng.uniform(0.4, 0.7) * whole if kills < 3 else None
            try:
                subprocess.run(command(disturbed, *options), stdout=subprocess.DEVNULL, check=True, timeout=seconds)
                break
            except subprocess.TimeoutExpired:
                kills += 1
        ends = [
            (run.architecture, run.trials.drop(columns="seconds").to_csv()) for run in map(sane.load, (calm, disturbed))
        ]
    return [kills, ends[0] == ends[1]]


def main():
    rows = []
    one, two = (remembered("robustness", f"workers {count}", partial(trials_on, count)) for count in (1, 2))
    spans = zip(("The whole process", "From the first trial's end to the last's"), one, two, strict=True)
    gains = [[span, f"{alone:.1f} s", f"{both:.1f} s", f"{alone / both:.2f}×"] for span, alone, both in spans]
    for name in BUILT_IN:
        wall, _ = remembered("robustness", f"budget {name}", partial(timed, "--searcher", name, "--budget", BUDGET))
        kills, same = remembered("robustness", f"kills {name}", partial(killed, name))
        rows.append([f"`{name}`", f"{wall:.1f} s", kills, "yes" if same else "**no**"])
    publish(
        "robustness",
        "Workers, budgets and kills",
        __doc__,
        table(["", "One worker", "Two", "Gain"], gains),
        table(["Searcher", f"`--budget {BUDGET}s`", "Kills", "Same trials and winner"], rows),
    )


if __name__ == "__main__":
    main()
