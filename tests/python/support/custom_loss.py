"""A user-defined loss. Pickles in `tests/saved` refer to it by this module and class name."""

import numpy as np

import densewood as dw


class PseudoHuber(dw.losses.Loss):
    def loss(self, y, score):
        return np.sqrt(1 + (score - y) * (score - y))

    def gradient(self, y, score):
        return (score - y) / self.loss(y, score)
