"""Turns an architecture into a training on one problem, sharing what can be shared between trainings."""

from functools import cache, lru_cache
from threading import Lock

import torch

from sane.data.dataset import Labels, Problem
from sane.features.member import Member
from sane.features.pipeline import FittedInputs, InputPipeline
from sane.nn.network import Candidates, Network
from sane.sampling.batch import NodeInputs
from sane.sampling.full import FullSampler
from sane.space.architecture import Architecture
from sane.space.choice import Choice
from sane.space.registry import SAMPLERS
from sane.tasks.node import Task
from sane.training.loop import Feed, Training, seeded

_KEPT_INPUT_ROWS = 250_000  # over all cached sets of inputs, each of which holds three copies of its rows


class Trainer:
    """Safe to use from several threads."""

    def __init__(self, problem: Problem, task: Task, device: torch.device) -> None:
        self.problem, self.task, self.device = problem, task, device
        self._train_graph = self._validation_graph = problem.graph
        if problem.inductive:
            self._validation_graph = problem.graph.without(problem.test_rows)
            self._train_graph = self._validation_graph.without(problem.validation.rows)
        self.pipeline = InputPipeline(
            Problem(self._train_graph, problem.target, problem.train, problem.validation, problem.test_rows)
        )
        self._samplers: dict[Choice, tuple[FullSampler, FullSampler]] = {}
        self._inputs = lru_cache(min(max(_KEPT_INPUT_ROWS // problem.graph.node_count, 1), 6))(self._compute_inputs)
        self._lock = Lock()
        self.refolded = cache(self._refolded)

    def _refolded(self, fold: int) -> "Trainer":
        return Trainer(self.problem.refolded(fold), self.task, self.device)

    def samplers(self, choice: Choice) -> tuple[FullSampler, FullSampler]:
        """For the training rows and for the validation rows."""
        with self._lock:
            if choice not in self._samplers:
                self._samplers[choice] = (
                    choice.make(SAMPLERS, self._train_graph, self.problem.train.rows, self.device),
                    FullSampler(self._validation_graph, self.problem.validation.rows, self.device),
                )
            return self._samplers[choice]

    @property
    def steps_an_epoch(self) -> int:
        return len(self.samplers(Choice(name="full"))[0].reaches)

    def _compute_inputs(
        self, scaling: Choice, inputs: tuple[Choice, ...]
    ) -> tuple[FittedInputs, NodeInputs, NodeInputs]:
        fitted = self.pipeline.fit(scaling, inputs)
        train = NodeInputs(*fitted.apply(self._train_graph))
        return (
            fitted,
            train,
            NodeInputs(*fitted.apply(self._validation_graph)) if self.problem.inductive else train,
        )

    def start(self, architecture: Architecture, seed: int, candidates: Candidates | None = None) -> Training:
        """A fresh network at epoch 0; with `candidates`, a supernet."""
        _, train_inputs, validation_inputs = self._inputs(architecture.scaling, architecture.inputs)
        train_sampler, validation_sampler = self.samplers(architecture.sampler)
        sizes = train_inputs.features.width, len(self.problem.target.names), train_inputs.late.shape[1]
        network = seeded(seed, lambda: Network(architecture, *sizes, candidates)).to(self.device)
        train = self._feed(train_sampler, train_inputs, self.problem.train)
        validation = self._feed(validation_sampler, validation_inputs, self.problem.validation)
        return Training(network, self.task, train, validation, architecture.training, seed)

    def member(self, architecture: Architecture, training: Training) -> Member:
        """The training's best network, with what it needs to run on any graph."""
        return Member(architecture, training.best_network(), self._inputs(architecture.scaling, architecture.inputs)[0])

    def _feed(self, sampler: FullSampler, inputs: NodeInputs, labels: Labels) -> Feed:
        return Feed(sampler, inputs, labels.values, self.task.targets(labels.values).to(self.device))
