"""What is known beforehand about each kind of problem: its space, its strong designs and its rivals."""

from sane.data.dataset import Problem
from sane.searchers.playbooks.edge import EdgePlaybook
from sane.searchers.playbooks.graph import GraphPlaybook
from sane.searchers.playbooks.node import Playbook
from sane.searchers.playbooks.ranking import AlignmentPlaybook, LinkPlaybook
from sane.searchers.playbooks.typed import TypedPlaybook

_BY_LEVEL = {"edge": EdgePlaybook, "graph": GraphPlaybook, "link": LinkPlaybook, "alignment": AlignmentPlaybook}


def playbook_for(problem: Problem, *, sampled: bool) -> Playbook:
    of_nodes = Playbook if problem.graph.schema is None else TypedPlaybook
    return _BY_LEVEL.get(problem.graph.level, of_nodes)(problem, sampled)
