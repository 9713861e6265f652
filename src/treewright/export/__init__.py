"""Models as things to read and things to run."""
