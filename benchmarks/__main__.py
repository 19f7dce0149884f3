"""Entry point of `python run.py benchmark`."""

import sys

from benchmarks.runner import run_command

if __name__ == "__main__":
    sys.exit(run_command(sys.argv[1:]))
