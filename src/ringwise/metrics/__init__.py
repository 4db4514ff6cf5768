"""Scores of predictions, for classification and regression."""
