"""The scikit-learn estimators.

This module imports nothing, so that using one family of estimators does not load the others.
"""
