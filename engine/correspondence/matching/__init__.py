"""Matching one pair of specimens."""
