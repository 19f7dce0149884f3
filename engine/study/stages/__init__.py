"""The stages of a build, one at a time."""
