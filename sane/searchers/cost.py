"""What a training will cost, from counted operations alone, so that plans do not depend on a clock."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import nn

from sane.features.pipeline import InputPipeline, Widths
from sane.graph.lanes import LANES
from sane.nn.layer import UNKNOWN_EDGE_COST, Aggregation
from sane.nn.layer_aggregators import LSTM
from sane.nn.network import Candidates, Network
from sane.nn.propagation import check_solvable
from sane.sampling.sampler import Sampler, SetUp, Shape
from sane.searchers.bag_cost import BagShape, bag_shapes, bag_work
from sane.searchers.trainer import Trainer, inputs_key
from sane.space.architecture import Architecture
from sane.space.choice import Choice
from sane.training.inference import InferenceCost, inference_cost

# One-core seconds for each kind of work in a forward pass, fitted by benchmarks/cost_model.py.
SECONDS = {
    "products": 4.1e-12,
    "edges": 3.1e-11,
    "cells": 6.3e-10,
    "entries": 1.5e-11,
    "calls": 9e-6,
    "weights": 1.4e-9,
    "drawn": 4e-9,
}
VALIDATION_STRIDE = 2  # a search validates every this many epochs
_STEP = 3  # a training step costs this many forward passes, and holds about as many times their memory


@dataclass(frozen=True)
class Cost:
    work: dict[str, float]  # an epoch's counts, by the kinds in SECONDS
    memory: float  # bytes
    parameters: int
    further: float = 0.0  # an epoch's seconds of validating a layer at a time, and of ranking

    @property
    def epoch(self) -> float:
        """Counted seconds."""
        return sum(SECONDS[kind] * count for kind, count in self.work.items()) + self.further


def _size(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


class CostModel:
    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._unfitted = InputPipeline(trainer.problem)
        self._shapes = cache(lambda sampler, depth, limit: sampler.shapes(depth, limit))
        self._bags = cache(bag_shapes)
        self.of, self.of_inference = cache(self._of), cache(self._of_inference)

    def of_input(self, choice: Choice) -> float:
        return self._unfitted.cost(Choice(name="none"), [choice])

    def of_inputs(self, architecture: Architecture) -> SetUp:
        """What is spent once on all that its network reads."""
        key = inputs_key(architecture)
        return SetUp(self._unfitted.cost(*key), self._unfitted.memory(*key))

    def _of_inference(self, architecture: Architecture) -> InferenceCost:
        """Of predicting every node, a layer at a time or a batch at a time."""
        problem, network = self._trainer.problem, self._shell(architecture)
        if network.runs_by_layers:
            return inference_cost(network, problem.graph)
        cost, targets = self.of(architecture), self._trainer.limit or len(problem.train.rows)
        return InferenceCost(cost.epoch / _STEP * problem.graph.row_count / targets, cost.memory, 0)

    def _shell(self, architecture: Architecture, candidates: Candidates | None = None) -> Network:
        """The network's shapes without its memory."""
        with torch.device("meta"):
            return self._trainer.network(architecture, candidates)

    def _samplers(self, architecture: Architecture) -> tuple[Sampler, Sampler | None]:
        train, validation = self._trainer.samplers(architecture)
        return train, None if self._trainer.validates_by_layers(architecture) else validation

    def of_sampler(self, architecture: Architecture) -> SetUp:
        """What is spent once on its batches, for all trainings that share them: METIS, counting subgraphs, PPR."""
        costs = [sampler.set_up_cost() for sampler in self._samplers(architecture) if sampler]
        return SetUp(*map(sum, zip(*costs, strict=True)))

    def notes(self, architecture: Architecture) -> list[str]:
        """What memory will change about it, which the user did not ask for."""
        if (model := self._shell(architecture).on_bags) is None:
            return []
        return [
            f"Some bags of subgraphs are too large for memory, so {what}."
            for sampler, training, what in zip(
                self._trainer.samplers(architecture),
                (True, False),
                ("training samples them", "predictions use a fixed sample of each"),
                strict=True,
            )
            if any(bag.is_cut for bag in self._bags(model.bagging, sampler, training))
        ]

    def _of(self, architecture: Architecture, candidates: Candidates | None = None) -> Cost:
        """With `candidates`, of a supernet that runs them all."""
        problem, network = self._trainer.problem, self._shell(architecture, candidates)
        widths = self._unfitted.widths(architecture.scaling, architecture.inputs)
        if architecture.propagation.name == "ppnp":  # now, and not after the training
            graph = problem.graph
            check_solvable(graph.node_count if graph.parts is None else int(np.bincount(graph.parts).max()))
        on_cpu, samplers = self._trainer.device.type == "cpu", self._samplers(architecture)

        def passes(sampler: Sampler | None, training: bool) -> list[tuple[float, dict[str, float]]]:
            if sampler is None:
                return []
            shapes = self._shapes(sampler, network.depth, self._trainer.limit if training else None)
            bags = self._bags(network.on_bags.bagging, sampler, training) if network.on_bags else [None] * len(shapes)
            return [
                (shape.repeats, _forward_pass(architecture, network, shape, bag, widths, on_cpu))
                for shape, bag in zip(shapes, bags, strict=True)
            ]

        train, validation = passes(samplers[0], True), passes(samplers[1], False)
        work = {
            kind: (1 if kind == "drawn" else _STEP) * sum(repeats * counts[kind] for repeats, counts in train)
            + sum(repeats * counts[kind] for repeats, counts in validation) / VALIDATION_STRIDE
            for kind in SECONDS
        }
        layered = InferenceCost(0, 0, 0) if validation else inference_cost(network, problem.graph)
        kept = max([counts["kept"] for _, counts in train] + [counts["kept"] / _STEP for _, counts in validation])
        memory, parameters = max(4 * kept * (1 + len(network.others)), layered.memory), _size(network)
        scoring = self._trainer.scoring_cost(architecture, network)
        further = layered.seconds / VALIDATION_STRIDE + scoring.seconds
        return Cost(work, memory + scoring.memory + 24 * parameters, parameters, further)


def _forward_pass(
    architecture: Architecture, network: Network, shape: Shape, bag: BagShape | None, widths: Widths, on_cpu: bool
) -> dict[str, float]:
    """The counts of SECONDS, and `kept`: how many floats wait for the backward pass."""
    width, nodes, targets, numbers = len(network.projection.bias), shape.nodes, shape.targets, widths.numbers
    entries = (shape.entries or 0) + nodes * widths.further_entries
    columns = widths.early if shape.entries is None and not widths.further_entries else numbers
    if network.propagation.precomputes:
        columns, entries = len(network.projection.weight), 0
        numbers = columns * network.propagation.copies
    dropped = (nodes * columns + entries) if architecture.input_dropout else 0
    readout, outputs = _size(network.readout), network.out_channels
    is_recurrent = any(isinstance(module, LSTM) for module in network.readout.modules())
    # A drawn batch is gathered, normalised and transposed anew, and meets a cold cache.
    fresh = nodes * (2 + columns / 8 + width / 4) + 2 * entries + 4 * sum(edges for _, edges in shape.hops)
    counts = {
        "products": nodes * (columns * width + network.projection.further_products)
        + targets * readout * (len(network.skips) if is_recurrent else 1),
        "edges": 0.0,
        "cells": nodes * width * network.projection.passes
        + dropped / 4
        + targets * (width * len(network.skips) + 4 * outputs),
        "entries": entries * (width + 16),
        "calls": 8 + len(list(network.parameters())) + 16 * is_recurrent * len(network.skips),
        "weights": _size(network),
        "drawn": 0 if shape.links_read is None else shape.links_read + fresh,
        "kept": 3 * nodes * (width * network.projection.passes + max(numbers, columns))
        + dropped
        + targets * width * len(network.skips) * (2 + 16 * is_recurrent),
    }
    hops, receivers, outside = iter(shape.hops if bag is None else []), nodes, counts["kept"]
    for layer, settings in zip(network.layers, architecture.live_layers(), strict=True):
        if bag is None:
            receivers, edges = next(hops) if layer.reads_neighbours else (receivers, 0)
        else:
            receivers, edges = bag.copies, bag.links
        cells = receivers * settings["width"]
        slot = [module for module in layer.modules() if isinstance(module, Aggregation)]
        aggregators = [part for each in slot for part in (each.incoming, each.outgoing) if part is not None]
        edge_cost = sum(getattr(aggregator, "edge_cost", UNKNOWN_EDGE_COST) for aggregator in aggregators)
        passes = len(aggregators) + (settings["norm"].name != "none") + (settings["activation"].name != "relu")
        products = (used := layer.weights_used(edges / max(receivers, 1))) / settings["width"] ** 2
        formed = sum(getattr(aggregator, "floats_formed", 0) for aggregator in aggregators)
        counts["weights"] += formed
        counts["products"] += receivers * used
        counts["edges"] += edge_cost * (edges + receivers) * (settings["width"] + 32)
        counts["cells"] += cells * (passes + products / 2)
        # Off the tuned path, anything but a weighted sum keeps a whole vector for each edge.
        is_lean = edge_cost <= len(aggregators) or (on_cpu and settings["heads"] <= LANES)
        counts["kept"] += cells * (2 + 2 * passes + products) + formed
        counts["kept"] += edges * edge_cost * settings["heads" if is_lean else "width"] / 2
    if bag is not None and network.on_bags is not None:
        for kind, count in bag_work(network.on_bags, bag, nodes).items():
            counts[kind] += count
        counts["kept"] = outside + (counts["kept"] - outside) * bag.held
    for receivers, edges in hops:  # those that the logits are propagated over
        counts["edges"] += (edges + receivers) * (outputs + 32)
        counts["calls"] += 4
        counts["kept"] += 4 * receivers * outputs
    return counts
