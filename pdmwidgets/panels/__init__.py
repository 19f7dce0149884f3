"""The panels. Each is a view of a workspace, and they communicate only through it."""
