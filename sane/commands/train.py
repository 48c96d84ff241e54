"""`train`: fit one architecture, from one seed or several."""

import math
from typing import Any

from sane.commands.run_command import Product, RunCommand
from sane.errors import SaneError
from sane.searchers.allowance import Plan
from sane.searchers.bench import Job
from sane.searchers.checkpoints import Checkpoints
from sane.searchers.finals import ensemble_of, trained
from sane.searchers.lab import Lab
from sane.space.architecture import Architecture
from sane.storage.journal import Journal
from sane.training.loop import Patience

EPOCHS = 2000
PATIENCE = Patience(100, share=0.3)


class TrainCommand(RunCommand):
    def __init__(self, architecture: Architecture, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.architecture, options = architecture, self.options
        patience = PATIENCE if options.patience is None else Patience(options.patience) if options.patience else None
        seeds = range(options.seed, options.seed + (1 if options.seeds is None else options.seeds))
        self._jobs = [Job(architecture, seed, options.epochs or EPOCHS, patience, stride=1) for seed in seeds]

    def identity(self) -> dict[str, Any]:
        return {"name": "train", "architecture": self.architecture.to_dict()}

    def headings(self) -> dict[str, str | None]:
        return {"searcher": None, "space": None}

    def check(self) -> None:
        if not self._jobs:
            raise SaneError("With --seeds 0 there is nothing to train.\nGive 1 or more.")
        self.resources.check_room(
            self.costs.of(self.architecture).memory, "This network", ", or lower its width or depth"
        )

    def open_lab(self, journal: Journal, checkpoints: Checkpoints) -> Lab:
        cost = self.costs.of(self.architecture)
        plan = Plan(cost.epoch * sum(job.epochs for job in self._jobs))
        workers = self.resources.open_workers(len(self._jobs), cost.memory)
        return Lab(self.trainer, self.costs, workers, plan, journal, self.listener, self.started, checkpoints)

    def produce(self, lab: Lab) -> Product:
        self.listener.stage("Training")
        return Product(self.architecture, {"members": ensemble_of(lab, trained(lab, self._jobs, math.inf))})
