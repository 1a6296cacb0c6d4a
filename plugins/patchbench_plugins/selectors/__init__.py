"""Criteria that order candidates."""
