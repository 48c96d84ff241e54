import pytest

from sane.report.verdict import contenders, verdicts
from tests.report.examples import ARCHITECTURE, make_result


def answers(result, architecture=ARCHITECTURE):
    return [verdict.answer for verdict in verdicts(result, architecture)]


@pytest.mark.parametrize(
    ("winner", "accuracy", "error"),
    [
        (0.821, "Yes", "No"),
        (0.819, *["Not clearly"] * 2),
        (0.781, *["Not clearly"] * 2),
        (0.779, "No", "Yes"),
    ],
)
def test_only_a_gap_beyond_two_standard_errors_counts(winner, accuracy, error):
    assert answers(make_result(winner, {"mlp": 0.8})) == [accuracy] * 2
    assert answers(make_result(winner, {"mlp": 0.8}, metric="mae")) == [error] * 2


def test_a_gap_is_judged_by_its_paired_error():
    result = make_result(0.81, {"gcn": 0.8}, error=0.05)
    result["baselines"]["gcn"]["test"]["gap_error"] = 0.001
    assert answers(result) == ["Yes"]


def test_a_perfect_tie_is_noise():
    assert answers(make_result(1.0, {"gcn": 1.0}, error=0.0)) == ["Not clearly"]


@pytest.mark.parametrize(("metric", "best"), [("accuracy", "boosted trees"), ("rmse", "MLP")])
def test_the_search_is_judged_against_the_best_baseline(metric, best):
    result = make_result(0.8, {"mlp": 0.5, "gcn": 0.7, "trees": 0.9}, metric)
    search = verdicts(result, ARCHITECTURE)[1]
    assert search.answer == "No"
    assert best in search.reason


def test_a_winner_that_reads_no_links_gives_the_graph_no_credit():
    blind = ARCHITECTURE.replace(layers=[{"aggregator": "none"}], inputs=[])
    assert answers(make_result(0.9, {"mlp": 0.5}), blind) == ["No", "Yes"]


@pytest.mark.parametrize("baselines", [{}, {"trivial": 0.3}])
def test_nothing_is_claimed_without_a_real_baseline(baselines):
    assert answers(make_result(baselines=baselines)) == []


@pytest.mark.parametrize(("tested", "split"), [(True, "test"), (False, "validation")])
def test_the_test_score_leads_where_there_is_one(tested, split):
    result = make_result(tested=tested)
    assert contenders(result)[0].headline is result[split]


def test_types_get_credit_only_if_the_winner_reads_them():
    result = make_result(0.9, {"blind": 0.8})
    assert answers(result)[0] == "No"
    assert answers(result, ARCHITECTURE.replace(heterogeneity="rgcn"))[0] == "Yes"
