"""Decoding images and volumes, and tracing the masks in them."""
