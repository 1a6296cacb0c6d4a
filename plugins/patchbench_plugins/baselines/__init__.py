"""Whole-image methods, shown beside the grid."""
