"""Running a script where the only network is loopback, and no process outlives it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

_NAMESPACE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
_WITH_LOOPBACK = [*_NAMESPACE, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def run_isolated(arguments, folder, **environment):
    """Python with these arguments, in `folder`, which is also its home. Skips where there are no namespaces."""
    if sys.platform != "linux" or subprocess.run(["env", *_WITH_LOOPBACK, "true"], capture_output=True).returncode:
        pytest.skip("needs network namespaces")
    own = {"HOME": str(folder), "PYTHONPATH": str(Path(__file__).parents[1])}
    command = [*_WITH_LOOPBACK, sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | own | environment, capture_output=True, text=True, timeout=500
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout
