"""The split search and the one tree builder."""
