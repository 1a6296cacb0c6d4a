"""The built-in similarities, models, selectors, classifiers, baselines, metrics and tasks."""
