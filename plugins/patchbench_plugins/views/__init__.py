"""Identification across views by extended fragments (§3.3 of Ullman and Epshtein)."""
