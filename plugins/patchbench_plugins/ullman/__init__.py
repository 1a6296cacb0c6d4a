"""The experiments of Ullman and Epshtein's chapter, and its claims."""
