import json
import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")
def test_oversize_input_under_memory_cap_raises_input_error(tmp_path):
    command = [sys.executable, "-m", "tests.limits.oversize", tmp_path]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    results = json.loads(output.splitlines()[-1])
    assert results
    for name, result in results.items():
        assert re.match(r"InputError: .*limit", result["outcome"], re.DOTALL), name
        if (tmp_path / name).exists():
            assert name in result["outcome"]
