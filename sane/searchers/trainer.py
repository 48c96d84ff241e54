"""Turns an architecture into a training on one problem, sharing what can be shared between trainings."""

import math
from collections.abc import Hashable
from functools import cache
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import torch

from sane.data.dataset import Labels, Problem
from sane.features.member import Member
from sane.features.pipeline import FittedInputs, InputPipeline
from sane.graph.graph import Graph
from sane.graph.layout import Layout
from sane.nn.encoder import network_class
from sane.nn.network import Candidates, Network
from sane.sampling.batch import NodeInputs
from sane.sampling.sampler import Sampler, SetUp, is_large
from sane.sampling.samplers import FULL, Recipe, recipe_of
from sane.searchers.playbooks import playbook_for
from sane.space.architecture import NONE, Architecture
from sane.space.choice import Choice
from sane.space.registry import PROPAGATIONS
from sane.tasks.node import Task
from sane.training.loop import Feed, Training, seeded

_KEPT_INPUT_ROWS = 250_000  # over all cached sets of inputs, each of which holds three copies of its rows

InputsKey = tuple[Choice, tuple[Choice, ...], Choice]
Prepared = tuple[FittedInputs, NodeInputs, NodeInputs]  # and what they give on the training and validation graphs


def inputs_key(architecture: Architecture) -> InputsKey:
    """The scaling, the inputs and the propagation; one of the logits leaves the inputs as they are."""
    precomputes = architecture.propagation.make(PROPAGATIONS).precomputes
    return architecture.scaling, architecture.inputs, architecture.propagation if precomputes else NONE


class Sample(NamedTuple):
    """How many targets stand for all, where a whole pass is too slow."""

    train: int  # in an epoch; fresh ones each time
    validation: int  # always the same ones, with the same sampled neighbourhoods


class Trainer:
    """Safe to use from several threads. Without a `sample`, an epoch is a whole pass and validation is exact."""

    def __init__(self, problem: Problem, task: Task, device: torch.device, sample: Sample | None = None) -> None:
        self.problem, self.task, self.device = problem, task, device
        self.layout = Layout.of(problem.graph)
        self._train_graph = self._validation_graph = problem.graph
        if problem.inductive:
            self._validation_graph = problem.graph.without(problem.test_rows)
            self._train_graph = problem.graph.without(problem.held_out_rows)
        self.pipeline = InputPipeline(
            Problem(self._train_graph, problem.target, problem.train, problem.validation, problem.test_rows)
        )
        self._samplers: dict[Hashable, Sampler] = {}
        self._inputs: dict[InputsKey, Prepared] = {}  # the latest used come last
        self._input_locks: dict[InputsKey, Lock] = {}
        self._lock = Lock()
        self._read(sample)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self.task, self.device, self.sample)

    def _read(self, sample: Sample | None) -> None:
        self.sample, self.validation = sample, self.problem.validation
        self.playbook = playbook_for(self.problem, sampled=sample is not None)
        self.limit = None if sample is None else sample.train
        if sample and sample.validation < (count := len(self.validation.rows)):
            chosen = np.random.default_rng(0).choice(count, sample.validation, replace=False)
            self.validation = self.validation.take(np.sort(chosen))
        self.refolded = cache(self._refolded)

    def sampled(self, sample: Sample | None) -> "Trainer":
        """With another sample, but the same inputs and samplers, so that nothing is set up twice."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        twin._read(sample)
        return twin

    def _refolded(self, fold: int) -> "Trainer":
        return type(self)(self.problem.refolded(fold), self.task, self.device, self.sample)

    def _sampler(self, recipe: Recipe, graph: Graph, labels: Labels) -> Sampler:
        with self._lock:
            if (recipe, labels) not in self._samplers:
                self._samplers[recipe, labels] = recipe.make(graph, labels.rows, self.device)
            return self._samplers[recipe, labels]

    def samplers(self, architecture: Architecture) -> tuple[Sampler, Sampler]:
        """For the training rows and for the validation rows."""
        recipe = recipe_of(architecture)
        return (
            self._sampler(recipe, self._train_graph, self.problem.train),
            self._sampler(self._validation_recipe(recipe), self._validation_graph, self.validation),
        )

    def _validation_recipe(self, recipe: Recipe) -> Recipe:
        """On a large graph, only a network that runs a layer at a time can be validated exactly."""
        is_affordable = not is_large(self.problem.graph) or (not recipe.typed and self.layout.level == "node")
        return recipe.for_validation(exact=self.sample is None and is_affordable)

    def validates_by_layers(self, architecture: Architecture) -> bool:
        """Where exact validation in one batch would need the memory that sampling saves."""
        recipe = recipe_of(architecture)
        is_plain = self._validation_recipe(recipe) == FULL and self.layout.level == "node"
        return is_large(self.problem.graph) and recipe != FULL and is_plain

    def steps(self, architecture: Architecture) -> int:
        """In an epoch."""
        return self.samplers(architecture)[0].step_count(self.limit)

    def stretch(self, architecture: Architecture) -> float:
        """How many full-batch epochs one of its epochs is worth."""
        return math.sqrt(self.steps(architecture))

    def scoring_cost(self, architecture: Architecture, network: Network) -> SetUp:
        """What an epoch's losses and metrics cost, where that is worth counting."""
        return SetUp()

    def _inputs_of(self, architecture: Architecture) -> Prepared:
        key = inputs_key(architecture)
        with self._input_locks.setdefault(key, Lock()):
            prepared = self._inputs.get(key) or self._compute_inputs(key)
            with self._lock:
                self._inputs.pop(key, None)
                self._inputs[key] = prepared
                # On a large graph they are too dear to compute twice, and a search admits only as many as fit.
                most = min(max(_KEPT_INPUT_ROWS // self.problem.graph.node_count, 2), 6)
                if len(self._inputs) > most and not is_large(self.problem.graph):
                    del self._inputs[next(iter(self._inputs))]
        return prepared

    def _compute_inputs(self, key: InputsKey) -> Prepared:
        fitted = self.pipeline.fit(*key)
        train = NodeInputs(*fitted.apply(self._train_graph))
        return fitted, train, NodeInputs(*fitted.apply(self._validation_graph)) if self.problem.inductive else train

    def forget_inputs(self, architecture: Architecture) -> None:
        with self._lock:
            self._inputs.pop(inputs_key(architecture), None)

    def network(self, architecture: Architecture, candidates: Candidates | None = None) -> Network:
        widths, outputs = (
            self.pipeline.widths(architecture.scaling, architecture.inputs),
            len(self.problem.target.names),
        )
        return network_class(self.layout)(architecture, widths.early, outputs, widths.late, candidates, self.layout)

    def start(self, architecture: Architecture, seed: int, candidates: Candidates | None = None) -> Training:
        """A fresh network at epoch 0; with `candidates`, a supernet."""
        _, train_inputs, validation_inputs = self._inputs_of(architecture)
        train_sampler, validation_sampler = self.samplers(architecture)
        network = seeded(seed, lambda: self.network(architecture, candidates)).to(self.device)
        train = self._feed(train_sampler, train_inputs, self.problem.train, limit=self.limit)
        by_layers = self.validates_by_layers(architecture)
        validation = self._feed(validation_sampler, validation_inputs, self.validation, by_layers=by_layers)
        return Training(network, self.task, train, validation, architecture.training, seed)

    def member(self, architecture: Architecture, training: Training) -> Member:
        """The training's best network, with what it needs to run on any graph."""
        return Member(architecture, training.best_network(), self._inputs_of(architecture)[0])

    def _feed(self, sampler: Sampler, inputs: NodeInputs, labels: Labels, **options: Any) -> Feed:
        return Feed(sampler, inputs, labels.values, self.task.targets(labels.values).to(self.device), **options)
