import json
import secrets
import sys
from pathlib import Path

import pytest

import sane
from tests.isolated import run_isolated

# Ray reports usage and looks for a cloud's metadata unless it is told not to.
PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
}


def test_a_search_on_two_nodes_survives_killed_workers_and_a_lost_node(tmp_path):
    pytest.importorskip("ray")
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    script = Path(__file__).with_name("on_a_cluster.py")
    printed = run_isolated([script], tmp_path, **PRIVATE, RAY_AUTH_TOKEN=secrets.token_hex(32))
    report = json.loads(printed.splitlines()[-1])
    assert report["processes"] >= 3
    assert len(report["kept"]) >= 10 and set(report["kept"]) <= set(report["journal"])
    assert len(report["journal"]) == 14 and "failed" not in report["remote"]["status"]
    assert json.dumps(report["remote"]) == json.dumps(report["local"])


def test_without_ray_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(sane.SaneError, match=r"sane-nas\[ray\]"):
        sane.search("demo:200", ray="127.0.0.1:6379", quiet=True)
