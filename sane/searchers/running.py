"""Running any registered searcher."""

from sane.searchers.exploration import Exploration
from sane.searchers.records import Trial
from sane.searchers.search import Search
from sane.space.choice import Choice
from sane.space.registry import SEARCHERS


def run_searcher(searcher: Choice, search: Search) -> Trial:
    """A searcher is a `Proposer` class, or a function from a `Search` to the winning trial."""
    if not isinstance(SEARCHERS[searcher.name], type):
        return searcher.make(SEARCHERS, search)
    search.meanwhile()
    search.lab.listener.stage("Training candidates")
    Exploration(search, searcher.make(SEARCHERS, search.seed), searcher.name).run()
    return search.winner()
