"""Reaching every kernel through the public features, which is what `precompile` runs."""
