"""Declaring, finding and naming plugins."""
