"""The usual trials of a classifier system."""

from types import SimpleNamespace

import numpy as np


def multiplexer(address_bits):
    """Every input, and the data bit that its address picks."""
    n_bits = address_bits + 2**address_bits
    X = np.arange(2**n_bits)[:, np.newaxis] >> np.arange(n_bits) & 1
    address = X[:, :address_bits] @ 2 ** np.arange(address_bits)
    return X, X[np.arange(len(X)), address_bits + address]


class Corridor:
    """In each cell one of two doors leads on and the other back. Only the last cell gives a reward."""

    def __init__(self, length, reward=1.0):
        self.length, self.reward = length, reward
        self.doors = np.random.default_rng(length).integers(2, size=length - 1).tolist()
        self.observation_space, self.action_space = SimpleNamespace(n=length), SimpleNamespace(n=2)

    def reset(self, seed=None):
        self.cell = 0
        return self.cell, {}

    def step(self, action):
        self.cell = self.cell + 1 if action == self.doors[self.cell] else max(self.cell - 1, 0)
        arrived = self.cell == self.length - 1
        return self.cell, self.reward * arrived, arrived, False, {}


class Signpost:
    """A sign (0 or 1) says which way to turn at the fork (2) that follows, where it can no longer be seen."""

    observation_space, action_space = SimpleNamespace(n=3), SimpleNamespace(n=2)

    def reset(self, seed=None):
        if seed is not None:
            self.generator = np.random.default_rng(seed)
        self.sign, self.at_fork = int(self.generator.integers(2)), False
        return self.sign, {}

    def step(self, action):
        ended, self.at_fork = self.at_fork, True
        return 2, float(ended and action == self.sign), ended, False, {}
