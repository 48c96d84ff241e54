from dataclasses import replace
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest

from sane.report.findings import Answers
from sane.report.page import render_page
from sane.searchers.records import Outcome, SlotHistory
from sane.training.loop import Epoch
from tests.report.examples import AWKWARD_NAMES, make_findings, make_result, make_trials

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


class Page(HTMLParser):
    def __init__(self, findings):
        super().__init__()
        self.tags, self.links, self.sections, self.pieces = [], [], [], []
        self.feed(render_page(findings))
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]
        self.sections += [dict(attrs)["id"]] if tag == "section" else []

    def handle_data(self, data):
        self.pieces.append(data)


def test_the_page_opens_with_the_answer_and_needs_nothing_else():
    page = Page(make_findings())
    assert page.sections == ["answer", "architecture", "supernet", "learning", "mistakes", "trials", "data"]
    for phrase in ("Test accuracy 88.2%", "Did the graph help? Yes", "worth it? Not clearly", "optimistic"):
        assert phrase in page.text
    assert "the loss became <nan> in epoch 4" in page.text
    assert page.tags.count("svg") == 7
    assert all(link.startswith("#") for link in page.links)
    assert not {"script", "link", "img", "iframe"} & set(page.tags)


@pytest.mark.parametrize("kind", ["classification", "multi-label", "regression"])
def test_users_text_stays_text(kind):
    slot = SlotHistory("layer 1", ["图层", "$y^{$"], [1, 2], [[0.5, 0.5], [0.4, 0.6]])
    findings = make_findings(kind, summary=("<b>a line</b>",), slots=[slot])
    findings.result.update(dataset="</title><script>", split="<script>")
    page = Page(findings)
    assert "script" not in page.tags
    for name in (*findings.target.names, *slot.candidates, "<b>a line</b>", "</title><script>"):
        assert name in page.text


def test_skips_show_their_open_weight_in_any_order_of_candidates():
    slots = [
        SlotHistory("skip 1", ["on", "off"], [1], [[0.9, 0.1]]),
        SlotHistory("skip 2", ["off", "on"], [1], [[0.7, 0.3]]),
    ]
    assert "skip 1 90% skip 2 30%" in Page(make_findings(slots=slots, trials=0, curves=[])).text


def test_a_run_without_final_trainings_shows_its_search():
    result = make_result(validation=None, test=None, baselines={})
    page = Page(make_findings(result=result, curves=[], answers=None))
    assert page.sections == ["answer", "architecture", "supernet", "trials", "data"]
    assert "No scores" in page.text


def test_a_plain_training_claims_nothing_about_a_search():
    result = make_result(baselines={}, tested=False, searcher=None, space=None)
    page = Page(make_findings(result=result, trials=0, depth=0))
    assert page.sections == ["answer", "architecture", "learning", "mistakes", "data"]
    assert "Validation accuracy 89.1% " in page.text
    assert "worth it" not in page.text


@pytest.mark.parametrize("kind", ["classification", "multi-label"])
def test_the_page_stays_small_with_many_classes(kind):
    assert len(render_page(make_findings(kind, names=range(2000), trials=0, depth=0, curves=[]))) < 100_000


def test_single_points_and_constant_values_are_drawn():
    trials = [replace(trial, outcome=Outcome(1, 1, 0.0, 0.0, parameters=1)) for trial in make_trials(1)]
    findings = make_findings(
        "regression",
        result=make_result(0.0, {"trivial": 0.0, "gcn": 0.0}, "rmse", error=0.0),
        curves=[[Epoch(1, 0.0, 0.0)], []],
        slots=[SlotHistory("layer 1", ["gcn"], [0], [[1.0]]), SlotHistory("skip 1", ["off", "on"], [], [])],
        answers=Answers("test", np.zeros((1, 1)), np.zeros((1, 1))),
    )
    assert Page(replace(findings, trials=trials)).tags.count("svg") == 7


def test_the_page_ignores_the_users_matplotlib_settings():
    findings = make_findings(names=AWKWARD_NAMES[:2], trials=0, depth=0)
    plain = render_page(findings)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        assert render_page(findings) == plain
        assert matplotlib.rcParams["font.size"] == 30


def test_relations_are_listed_with_what_they_were_worth_and_their_names_stay_text():
    relations = [{"name": "<script>writes", "loss": 0.125}, {"name": "cites", "loss": -0.004}]
    page = Page(make_findings(result=make_result(relations=relations, level="edge"), trials=0, depth=0))
    assert "<script>writes 12.5 cites −0.4" in page.text
    assert "script" not in page.tags
    assert "test edges" in page.text
