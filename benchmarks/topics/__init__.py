"""One module for each page of `docs/benchmarks`, which declares a `Topic` named `TOPIC`.

A module imports its peers inside the functions that use them, so that it loads without them.
"""
