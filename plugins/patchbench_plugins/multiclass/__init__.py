"""Several classes at once, from one pool of fragments or from a pool for each."""
