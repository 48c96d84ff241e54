"""One aggregator over a whole graph, a chunk of receivers at a time."""

from collections.abc import Iterable
from typing import TypeGuard

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from sane.graph.adjacency import Adjacency
from sane.graph.lanes import LANES
from sane.nn.aggregators import Staged
from sane.training.shelf import Chunk


def is_staged(aggregator: nn.Module) -> TypeGuard[Staged]:
    """A plugin may subclass a built-in aggregator, and give it another `forward`."""
    return type(aggregator).forward is Staged.forward


def sent_by(aggregator: nn.Module, x: Tensor) -> tuple[Tensor, ...]:
    return aggregator.send(x) if is_staged(aggregator) else (x,)


def reads_in_place(aggregator: nn.Module, sent: Tensor) -> bool:
    """Whether it can be handed every sender's row for each chunk. At other widths a primitive would pad them all."""
    is_lean = is_staged(aggregator) and aggregator.is_lean
    return is_lean and not sent.is_cuda and sent.shape[1] % (2 * LANES) == 0


class Senders:
    """What every sender sends, computed once.

    An adjacency's receivers are its first senders, so the tables begin with `spare` rows, into which each chunk's
    own rows are copied. An aggregator that cannot read the tables in place gets just the rows that it needs.
    """

    def __init__(
        self, aggregator: nn.Module, links: sparse.csr_array, chunks: Iterable[Chunk], count: int, spare: int
    ) -> None:
        """The first tensor of each chunk is its nodes' state; there are `count` nodes in all."""
        self._aggregator, self._links, self._spare = aggregator, links, spare
        self._is_whole = count == links.shape[0]
        self._places = np.empty(links.shape[0], dtype=np.int32)
        self._tables: list[Tensor] = []  # the senders' degrees, then what they send
        degrees, start = links.sum(axis=1), spare
        for nodes, (x, *_) in chunks:
            parts = torch.from_numpy(degrees[nodes]).to(x), *sent_by(aggregator, x)
            self._tables = self._tables or [part.new_empty(spare + count, *part.shape[1:]) for part in parts]
            for table, part in zip(self._tables, parts, strict=True):
                table[start : start + len(nodes)] = part
            self._places[nodes] = np.arange(start, start + len(nodes))
            start += len(nodes)
        self._tables[0][:spare] = 0
        self._first_seen = np.empty(spare + count, dtype=np.int32)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._tables[0].device)

    def _needed(self, own: np.ndarray, senders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places that are read, each once and the receivers' first, and `senders` as positions among them."""
        places = np.concatenate([own, senders])
        order = np.arange(len(places), dtype=np.int32)
        self._first_seen[senders] = order[len(own) :]
        self._first_seen[own] = order[: len(own)]
        seen = self._first_seen[places]
        is_kept = seen == order
        return places[is_kept], (np.cumsum(is_kept, dtype=np.int32) - 1)[seen[len(own) :]]

    def aggregate(self, receivers: np.ndarray) -> Tensor:
        block, own, tables = self._links[receivers], self._places[receivers], self._tables
        senders = block.indices + self._spare if self._is_whole else self._places[block.indices]
        if reads_in_place(self._aggregator, tables[1]):
            for table in tables:
                table[: len(own)] = table.index_select(0, self._tensor(own))
        else:
            needed, senders = self._needed(own, senders)
            tables = [table.index_select(0, self._tensor(needed)) for table in tables]
        degrees, *sent = tables
        pattern = self._tensor(block.indptr).long(), self._tensor(senders).int()
        adjacency = Adjacency(*pattern, self._tensor(block.data).to(degrees), degrees, bool((block.data != 1).any()))
        if is_staged(self._aggregator):
            return self._aggregator.receive(adjacency, *sent)
        return self._aggregator(*sent, adjacency)
