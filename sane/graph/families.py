"""Relations in the groups that are searched and reported as one."""

import numpy as np

from sane.graph.schema import Schema

_MOST = 8


def families(schema: Schema) -> dict[str, str]:
    """For each relation's name, in order, its family's. A relation and its reverse are named after the first.

    Past a few families, those with the fewest edges are one, so that the work does not grow with the relations.
    """
    relations, sizes = schema.relations, np.bincount(schema.kinds, minlength=len(schema.relations))
    firsts = [min(kind, relation.reverse) for kind, relation in enumerate(relations)]
    ranked = sorted(set(firsts), key=lambda kind: (-sizes[kind], kind))
    named = ranked if len(ranked) <= _MOST else ranked[: _MOST - 1]
    rest = f"{len(ranked) - len(named)} other relations"
    return {
        each.name: relations[first].name if first in named else rest
        for each, first in zip(relations, firsts, strict=True)
    }
