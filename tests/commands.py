"""Run the `deepr` command as a user would."""

import subprocess
import sys


def deepr(*arguments, fails=False):
    command = [sys.executable, "-c", "from deeprlib.cli import main; main()", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert bool(done.returncode) == fails, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr
