"""The playbook of a task on whole graphs."""

from sane.searchers.playbooks.node import Playbook


class GraphPlaybook(Playbook): ...
