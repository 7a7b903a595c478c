"""Builds and evaluates models. It needs the `train` extra."""
