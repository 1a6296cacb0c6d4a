"""Feature hierarchies, after Part 2 of Ullman and Epshtein."""
