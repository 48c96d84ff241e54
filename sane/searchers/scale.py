"""Fitting a search to its graph: whether it runs on samples, and which of the space is then of use."""

from sane.sampling.sampler import is_large
from sane.searchers.cost import CostModel
from sane.searchers.trainer import Sample, Trainer, inputs_key
from sane.space.architecture import Architecture
from sane.space.space import Space, load_space

USEFUL_EPOCHS = 120  # a candidate that cannot be given this many is too large for the allowance
SAMPLE = Sample(train=2048, validation=2048)
# Samples are used if one short training on the whole graph takes this many counted seconds, or this share of a budget,
_SLOW, _HURRIED = 10.0, 0.2
_DEARER = 1.5  # and costs this many times as much as on samples
# On samples, inputs and samplers may take this many times the graph's own memory, or this many bytes.
_EXTRA_GRAPHS, _EXTRA_BYTES = 2.5, 1e9


def standard_space(trainer: Trainer) -> Space:
    return narrowed(load_space("default"), trainer)


def sized(space: Space, trainer: Trainer) -> Space:
    """The default space is the one that suits the problem."""
    return load_space(trainer.playbook.space) if space == load_space("default") else space


def narrowed(space: Space, trainer: Trainer) -> Space:
    return trainer.playbook.narrowed(sized(space, trainer))


def plain_network(trainer: Trainer) -> Architecture:
    """A two-layer GCN: the yardstick for how large a graph is."""
    return standard_space(trainer).closest(trainer.playbook.plain)[0]


def short_training(costs: CostModel, trainer: Trainer, architecture: Architecture) -> float:
    """Counted seconds of just enough epochs to judge it by."""
    return costs.of(architecture).epoch * USEFUL_EPOCHS / trainer.stretch(architecture)


def fitted(trainer: Trainer, costs: CostModel, memory: float, budget: float | None) -> Trainer:
    """The trainer itself, or one that works on samples if the whole graph is too large for the memory or the time."""
    sampled = trainer.sampled(SAMPLE)
    if is_large(trainer.problem.graph) or costs.of(plain := plain_network(trainer)).memory > memory:
        return sampled
    # A ranking validates on every candidate however it trains, so samples save it memory but little time.
    if len(trainer.problem.train.rows) <= SAMPLE.train or trainer.task.kind == "ranking":
        return trainer
    whole = short_training(costs, trainer, plain)
    if whole <= (_SLOW if budget is None else _HURRIED * budget):
        return trainer
    return sampled if whole > _DEARER * short_training(CostModel(sampled), sampled, plain_network(sampled)) else trainer


def fits_the_whole(
    costs: CostModel, trainer: Trainer, new: Architecture, earlier: list[Architecture], seconds: float, memory: float
) -> bool:
    """What is trained on samples must still compute its inputs for, and predict, every node."""
    plain = plain_network(trainer)
    usual = costs.of_inputs(plain)
    if costs.of_inputs(new).seconds - usual.seconds > seconds:
        return False
    if costs.of_inference(new).seconds > max(seconds, 3 * costs.of_inference(plain).seconds):
        return False
    # What each has set up stays in memory, and any of them may be the one that predicts.
    everyone = [new, *earlier]
    inputs = {inputs_key(each): costs.of_inputs(each).memory - usual.memory for each in everyone}
    samplers = {each.sampler: costs.of_sampler(each).memory for each in everyone}
    extra = sum(inputs.values()) + sum(samplers.values())
    modest = max(_EXTRA_GRAPHS * (usual.memory + 8 * trainer.problem.graph.links.nnz), _EXTRA_BYTES)
    return extra <= modest and extra + max(costs.of_inference(each).memory for each in everyone) <= memory
