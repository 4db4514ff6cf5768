"""Reproductions of the two papers: their data, protocols and claims."""
