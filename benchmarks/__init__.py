"""Accuracy and speed, measured beside the peers. `python run.py benchmark --help` has the usage."""
