"""The trainer of a ranking."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from sane.data.dataset import Labels
from sane.graph.graph import Graph
from sane.nn.network import Candidates, Network
from sane.sampling.links import LinkSampler
from sane.sampling.sampler import Sampler, SetUp
from sane.sampling.samplers import Recipe, recipe_of
from sane.searchers.cost import VALIDATION_STRIDE
from sane.searchers.trainer import Sample, Trainer
from sane.space.architecture import Architecture
from sane.tasks.held_out import HeldOut, pair_matrix, ruled_out, validation_of
from sane.tasks.node import Score
from sane.tasks.objectives import BPR, objective_of
from sane.tasks.ranking import candidate_counts, factors_of
from sane.tasks.scorers import ranking_cost
from sane.training.loop import Feed, Training, seeded
from sane.training.ranking import RankingTraining

# A step on embeddings goes further than one on a node classifier's weights, by about this much.
_PACE = {"link": 3.0, "alignment": 10.0}
_PAIRS_A_ROW = 16  # in an epoch on samples, for each row that a node task would take
# Counted seconds of a training step: for each pair and channel, each picked cell, and each negative's score.
_PAIR, _CELL, _SCORE, _SCORE_CHANNEL = 6e-10, 4e-9, 2.5e-9, 2.8e-11


class RankingTrainer(Trainer):
    def _read(self, sample: Sample | None) -> None:
        super()._read(sample)
        self.validation = self.problem.validation  # it is the sources that are sampled
        self.limit = sample and _PAIRS_A_ROW * sample.train

    def _refolded(self, fold: int) -> Trainer:
        return self  # other pairs would need another graph, so only the seed differs

    @cached_property
    def _judged(self) -> tuple[np.ndarray, HeldOut, np.ndarray]:
        """The nodes that validation embeds, its pairs with the sources numbered among those, and `candidate_counts`."""
        graph, judge = self.problem.graph, validation_of(self.problem).sampled()
        (sources, candidates), rows = graph.ends, judge.sources
        nodes = np.r_[sources.start + rows, candidates.start : candidates.stop]
        own = replace(judge, wanted=judge.wanted[rows], known=judge.known[rows], sources=np.arange(len(rows)))
        return nodes, own, candidate_counts(graph)

    @cached_property
    def _known(self) -> list[sparse.csr_array]:
        known = ruled_out(self.problem.graph, self.problem.train)
        return [known.T.tocsr(), known]

    def _of_nodes(self, recipe: Recipe, graph: Graph, *, judged: bool) -> Sampler:
        key = recipe._replace(batch_size=None), judged
        if key not in self._samplers:
            rows = np.unique(self._judged[0]) if judged else np.arange(graph.node_count)
            self._samplers[key] = recipe.of_nodes(graph, rows, self.device)
        return self._samplers[key]

    def samplers(self, architecture: Architecture) -> tuple[LinkSampler, LinkSampler]:
        graph, recipe, objective = self.problem.graph, recipe_of(architecture), objective_of(architecture)

        def of_pairs(labels: Labels, embedded: Sampler | None) -> LinkSampler:
            key = recipe, labels, embedded, objective.drawn, bool(objective.triples)
            if key not in self._samplers:
                (sources, candidates), (rows, columns) = graph.ends, pair_matrix(graph, labels).nonzero()
                self._samplers[key] = LinkSampler(
                    graph,
                    sources.start + rows,
                    self.device,
                    destinations=candidates.start + columns,
                    known=self._known,
                    nodes=self._of_nodes(recipe, graph, judged=False),
                    embedded=embedded,
                    negatives=objective.drawn,
                    batch_size=recipe.batch_size,
                    with_triples=bool(objective.triples),
                )
            sampler = self._samplers[key]
            assert isinstance(sampler, LinkSampler)
            return sampler

        with self._lock:
            embedded = self._of_nodes(self._validation_recipe(recipe), graph, judged=True)
            return of_pairs(self.problem.train, None), of_pairs(self.validation, embedded)

    def stretch(self, architecture: Architecture) -> float:
        return _PACE[self.layout.level] * super().stretch(architecture)

    def scoring_cost(self, architecture: Architecture, network: Network) -> SetUp:
        sampler, width, (_, judge, _) = self.samplers(architecture)[0], network.out_channels, self._judged
        sizes, ways = sampler.group_sizes, len(sampler.answering)
        scores = 0 if isinstance(objective_of(architecture), BPR) else sum(sizes[:ways]) * sizes[2]
        step = width * (_PAIR * ways * sampler.size + _CELL * sum(sizes)) + scores * (_SCORE + _SCORE_CHANNEL * width)
        validating = ranking_cost(len(judge.sources), judge.wanted.shape[1], width)
        memory = 4 * (4 * scores + 6 * width * sum(sizes) + 3 * width * sum(judge.wanted.shape))
        return SetUp(self.steps(architecture) * step + validating / VALIDATION_STRIDE, memory)

    def start(self, architecture: Architecture, seed: int, candidates: Candidates | None = None) -> Training:
        inputs, objective = self._inputs_of(architecture)[1], objective_of(architecture)
        (train, validation), (nodes, judge, counts) = self.samplers(architecture), self._judged
        network = seeded(seed, lambda: self.network(architecture, candidates)).to(self.device)
        places = np.unique(nodes, return_inverse=True)[1]

        def score(embeddings: np.ndarray) -> Score:
            return self.task.score(factors_of(embeddings[places], objective, counts), judge)

        feeds: tuple[Feed, Feed] = (
            self._feed(train, inputs, self.problem.train, limit=self.limit),
            self._feed(validation, inputs, self.validation),
        )
        return RankingTraining(objective, score, network, self.task, *feeds, architecture.training, seed)
