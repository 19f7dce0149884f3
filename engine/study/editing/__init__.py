"""The edit functions. Each returns a new study."""
