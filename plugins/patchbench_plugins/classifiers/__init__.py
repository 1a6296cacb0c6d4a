"""Estimators that turn evidence into one score."""
