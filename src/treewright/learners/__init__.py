"""Each learner as a short recipe over growth and pruning, with its settings."""
