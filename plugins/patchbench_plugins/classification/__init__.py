"""Classification by informative fragments, after Ullman and Epshtein."""
