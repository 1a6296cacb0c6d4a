"""From an experiment to cells, their stages and their cache keys."""
