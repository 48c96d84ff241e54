from pathlib import Path

import numpy as np
import pytest

import sane
from tests.graphs import communities
from tests.isolated import run_isolated


def test_two_torchrun_processes_share_the_steps_end_with_identical_weights_and_score_as_one_does(tmp_path):
    launch = ["-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-addr", "127.0.0.1"]
    run_isolated([*launch, Path(__file__).with_name("in_a_team.py")], tmp_path, GLOO_SOCKET_IFNAME="lo")
    first, second = (dict(np.load(tmp_path / f"rank-{rank}.npz")) for rank in range(2))
    np.testing.assert_equal(first, second)
    assert first["steps"] == 12 * 720 / 60 / 2
    together = sane.load(tmp_path / "run")
    alone = sane.train(together.architecture, communities(1200), epochs=12, patience=0, quiet=True)
    assert together.result["processes"] == 2
    assert together.result["validation"]["mean"] == pytest.approx(alone.result["validation"]["mean"], abs=0.03)
