"""A network that is called as PyG's models are, for use in one's own training loop."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sane.data.matrices import as_block
from sane.errors import SaneError
from sane.features.pipeline import FittedInputs
from sane.graph.adjacency import Adjacency, links_of
from sane.graph.graph import Features, Graph
from sane.graph.layout import PLAIN, Layout
from sane.nn.network import Network
from sane.runs.members import INPUTS_PREFIX, channels_of, computes_inputs, input_state
from sane.sampling.batch import Batch, Hop, NodeInputs, subgraph_head
from sane.sampling.samplers import sampler_for
from sane.space.architecture import NONE, Architecture

_SPARSE_SHARE = 0.1


class Model(Network):
    """`model(x, edge_index, edge_weight=None)` gives a row of logits for each node.

    Self-loops are dropped and repeated edges merged; unless `directed`, every edge counts both ways. What is
    prepared from the arguments is kept for as long as the same, unchanged tensors are passed. Edge weights are
    constants. The architecture's `scaling` and `inputs` are fitted by a run, and arrive with its weights.
    """

    def __init__(
        self,
        architecture: Architecture,
        in_channels: int,
        out_channels: int,
        directed: bool = True,
        layout: Layout = PLAIN,
    ) -> None:
        if reason := self.refusal(architecture):
            raise SaneError(reason)
        super().__init__(architecture, in_channels, out_channels, layout=layout)
        self.architecture, self.directed, self._layout = architecture, directed, layout
        self.fitted_inputs: FittedInputs | None = None
        self._prepared: dict[str, tuple[list[Tensor], list[Any], Any]] = {}

    @staticmethod
    def refusal(architecture: Architecture) -> str | None:
        if architecture.reads_types or architecture.propagation.name == "sehgnn":
            return (
                "This architecture reads the types of nodes and edges, which model(x, edge_index) is not given.\n"
                "Train it with sane.train, and predict with the run."
            )
        if architecture.subgraphs != NONE and not subgraph_head(architecture.sampler):
            return 'For nodes, subgraphs need the sampler shadow_hop or shadow_ppr.\nName one, or use task="graph".'
        return None

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:  # type: ignore[override]
        edges = [edge_index] if edge_weight is None else [edge_index, edge_weight]
        links, hop = self._kept("edges", edges, (len(x), x.dtype), lambda: self._edges(x, edge_index, edge_weight))
        late = None
        if self.fitted_inputs is not None:
            x, late = self._kept("inputs", [x, *edges], None, lambda: self._inputs(x, links, weighted=len(edges) > 1))
        else:
            self._check_unfitted(x)
        if self.subgraphs:
            batches = self._kept("batches", edges, (len(x), x.device), lambda: self._drawn(links))
            return self._on_subgraphs(x.to_dense(), late, batches)
        if x.requires_grad:
            numbers, indicators = self._read(x, hop)
        else:
            sources = [x, *edges] if self.propagation.precomputes else [x]
            numbers, indicators = self._kept("features", sources, None, lambda: self._read(x, hop))
        return super().forward(Batch(numbers, indicators, [hop] * self.depth, late))

    def _check_unfitted(self, x: Tensor) -> None:
        if x.ndim != 2 or x.shape[1] != len(self.projection.weight):
            raise SaneError(f"x has shape {list(x.shape)}, but the model reads {len(self.projection.weight)} columns.")
        if computes_inputs(self.architecture):
            message = "This model reads x as it is: its scaling and inputs are fitted by sane.train, not sane.build."
            warnings.warn(message, stacklevel=5)

    def _read(self, x: Tensor, hop: Hop) -> tuple[Tensor, Adjacency | None]:
        """The numbers and indicators of the whole graph's batch."""
        if self.propagation.precomputes:
            return torch.cat(self.propagation.before(hop.incoming, x.to_dense()), dim=1), None
        if x.requires_grad or (indicators := _if_sparse(x)) is None:
            return x.to_dense(), None
        return torch.empty(len(x), 0, dtype=x.dtype, device=x.device), indicators

    def _drawn(self, links: sparse.csr_array) -> Sequence[Batch]:
        """shaDow's batches, with the bits of each node's number in place of its features."""
        nodes = np.arange(links.shape[0])
        numbering = Features(nodes.astype(np.int32).view(np.float32)[:, None], sparse.csr_array((len(nodes), 0)))
        graph = Graph(numbering, links, self.directed, weighted=bool((links.data != 1).any()))
        sampler = sampler_for(self.architecture, graph, nodes, self.projection.weight.device)
        return sampler.batches(NodeInputs(numbering, numbering.numbers[:, :0]), self.depth)

    def _on_subgraphs(self, x: Tensor, late: Tensor | None, batches: Sequence[Batch]) -> Tensor:
        def filled(batch: Batch) -> Batch:
            numbers = x.index_select(0, batch.numbers[:, 0].view(torch.int32))
            own_late = None if late is None else late[batch.positions]
            return replace(batch, numbers=numbers, late=own_late, others=tuple(map(filled, batch.others)))

        results = [(Network.forward(self, filled(batch)), batch.positions) for batch in batches]
        logits, positions = zip(*results, strict=True)
        return torch.cat(logits)[torch.cat(positions).argsort()]

    def _kept(self, name: str, tensors: list[Tensor], extra: object, compute: Any) -> Any:
        # A tensor made in inference mode has no version, so a change to it could not be seen.
        stamp = [extra, *((id(each), object() if each.is_inference() else each._version) for each in tensors)]
        if name not in self._prepared or self._prepared[name][1] != stamp:
            with torch.inference_mode(False):
                self._prepared[name] = tensors, stamp, compute()  # holding the tensors keeps their ids unique
        return self._prepared[name][2]

    def _edges(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None) -> tuple[sparse.csr_array, Hop]:
        links = links_of(edge_index, len(x), edge_weight, directed=self.directed)
        exact = links.astype(np.float64) if x.dtype == torch.float64 else links
        incoming = Adjacency.from_matrix(exact, x.device)
        both = any(settings["directions"] == "both" for settings in self.architecture.live_layers())
        return links, Hop(incoming, Adjacency.from_matrix(exact.T.tocsr(), x.device) if both else incoming)

    def _inputs(self, x: Tensor, links: sparse.csr_array, **rest: Any) -> tuple[Tensor, Tensor]:
        """`rest` are further fields of the `Graph`."""
        assert self.fitted_inputs is not None
        _, dense = self.fitted_inputs.state["sizes"][:2]
        values = x.to_dense().float().numpy(force=True)
        features = Features(
            np.ascontiguousarray(values[:, :dense]), as_block(values[:, dense:], indicators=True).indicators
        )
        features, late = self.fitted_inputs.apply(Graph(features, links, self.directed, **rest))
        return torch.from_numpy(features.dense()).to(x), torch.from_numpy(late).to(x)

    def state_dict(self, *arguments: Any, prefix: str = "", **options: Any) -> Any:
        state = super().state_dict(*arguments, prefix=prefix, **options)
        if self.fitted_inputs is not None:
            state.update(
                {prefix + INPUTS_PREFIX + name: torch.tensor(array) for name, array in self.fitted_inputs.state.items()}
            )
        return state

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        """Also takes a run's fitted inputs, and then widens the network to read them."""
        if state := input_state({name: tensor.cpu() for name, tensor in state_dict.items()}):
            self.fitted_inputs = FittedInputs(self.architecture.scaling, self.architecture.inputs, state)
            self._prepared.clear()
            if channels_of(state_dict) != channels_of(super().state_dict()):
                wider = Network(self.architecture, *channels_of(state_dict), layout=self._layout)
                wider.to(self.projection.weight).train(self.training)
                self.projection, self.late, self.others = wider.projection, wider.late, wider.others
        weights = {name: tensor for name, tensor in state_dict.items() if not name.startswith(INPUTS_PREFIX)}
        return super().load_state_dict(weights, strict, assign)


def _if_sparse(x: Tensor) -> Adjacency | None:
    if x.dtype not in (torch.float32, torch.float64):
        return None
    if x.layout == torch.strided and x.count_nonzero() > _SPARSE_SHARE * x.numel():
        return None
    entries = x.to_sparse_coo().coalesce().cpu()
    matrix = sparse.csr_array((entries.values().numpy(), tuple(entries.indices().numpy())), shape=x.shape)
    return Adjacency.from_matrix(matrix, x.device)
