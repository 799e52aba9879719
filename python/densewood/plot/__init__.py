"""Plots of predictions and of their calibration. They require matplotlib, the `plot` extra.

Every function takes an `ax` to draw on, and returns its `Axes`.
"""

from densewood.plot._calibration import coverage, pit
from densewood.plot._cells import cells
from densewood.plot._density import density
from densewood.plot._explanation import explanation
from densewood.plot._fan import fan
from densewood.plot._importances import importances
from densewood.plot._joint import joint
from densewood.plot._lift import lift
from densewood.plot._qini import qini
from densewood.plot._survival import survival

__all__ = [
    "cells",
    "coverage",
    "density",
    "explanation",
    "fan",
    "importances",
    "joint",
    "lift",
    "pit",
    "qini",
    "survival",
]
