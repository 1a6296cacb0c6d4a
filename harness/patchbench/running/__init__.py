"""Running a graph of stages: the cache, the workers and the scheduler."""
