import subprocess
import sys

import pytest
from helpers import sensors

WITHOUT_UNIX = """
import sys
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios", "uvloop"]))
from emitterwatch.cli.main import main
main()
"""


def as_on_windows(command, folder):
    line = [sys.executable, "-c", WITHOUT_UNIX, *command.split()]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("command", ["serve --model demo", "demo", "sensor --source sim:", "worker"])
def test_the_service_says_which_platforms_it_needs(command, tmp_path):
    (line,) = as_on_windows(command, tmp_path).stderr.splitlines()
    assert "need Linux or another Unix; on Windows" in line


def test_the_file_commands_need_no_unix_modules(tmp_path):
    sensors([4] * 6).tofile(tmp_path / "x_250k.cf32")
    for command in (
        "simulate simulated --preset ook --emitters 1 --bursts 4",
        "detect x_250k.cf32",
        "modulation x_250k.cf32",
        "record data --source file:x_250k.cf32",
        "enrol demo shed x_250k.cf32 --out model",
        "classify model x_250k.cf32",
    ):
        result = as_on_windows(command, tmp_path)
        assert result.returncode == 0, result.stderr
    assert "shed" in result.stdout
