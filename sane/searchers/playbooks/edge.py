"""The playbook of a task on edges."""

from sane.searchers.playbooks.typed import TypedPlaybook


class EdgePlaybook(TypedPlaybook): ...
