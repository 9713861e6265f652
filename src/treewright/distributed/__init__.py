"""Forests on Dask."""
