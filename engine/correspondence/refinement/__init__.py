"""Refining the correspondence over the whole population."""
