"""From a tree to a smaller tree."""
