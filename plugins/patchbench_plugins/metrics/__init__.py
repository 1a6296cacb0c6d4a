"""Figures of merit, computed from stored scores."""
