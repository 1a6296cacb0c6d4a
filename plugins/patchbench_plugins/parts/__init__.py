"""Finding the named parts of an object from one example of each (Table 1 of Ullman and Epshtein)."""
