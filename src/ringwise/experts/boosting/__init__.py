"""Additive learners: boosted trees, embedding networks and a linear term, and their intervals."""
