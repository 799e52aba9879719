"""Causal trees and forests: treatment effects with standard errors."""

from densewood._estimators.causal.estimators import CausalForest, CausalTree

__all__ = ["CausalForest", "CausalTree"]
