"""Immutable models as plain arrays, routing rows through them, and the model file."""
