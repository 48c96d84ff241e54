"""The training loop's two steps that differ for a ranking: its loss, and its validation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from sane.nn.network import Path
from sane.sampling.batch import Batch
from sane.sampling.links import LinkBatch
from sane.tasks.node import Score
from sane.tasks.objectives import Objective
from sane.training.loop import Diverged, Feed, Training


class RankingTraining(Training):
    """`judge` scores the embeddings that the validation feed gives."""

    def __init__(self, objective: Objective, judge: Callable[[np.ndarray], Score], *arguments: Any) -> None:
        super().__init__(*arguments)
        self.objective, self._judge = objective, judge

    def loss(self, feed: Feed, batch: Batch, path: Path | None = None) -> Tensor:
        assert isinstance(batch, LinkBatch)
        groups, of_triples = self._team.module(batch, partial(self.rng.getrandbits, 32), path)
        loss = self.task.loss(self.objective.all_leads(batch, groups), feed.targets)
        return loss if of_triples is None else loss + self.objective.triples * of_triples

    def validate(self, path: Path | None = None) -> Score:
        embeddings = self.task.predictions(self.validation.logits(self._averaged, path))
        if not np.isfinite(embeddings).all():
            raise Diverged(f"the embeddings were not finite in epoch {self.course.epoch}")
        return self._judge(embeddings)
