import os
import subprocess
import sys

import pytest

KILLED = """
import os, signal
from handful.runtime.processes import in_processes

with in_processes(abs, range(9)) as fetchers:
    next(fetchers)()
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="an orphan keeps its parent's number there")
def test_a_killed_program_leaves_no_workers_and_no_files(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path), "OMP_NUM_THREADS": "1"}
    # The output ends only when the last worker has gone.
    done = subprocess.run([sys.executable, "-c", KILLED], env=environment, capture_output=True, timeout=60)
    assert done.returncode == -9 and not list(tmp_path.glob("handful-*"))
