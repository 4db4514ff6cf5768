"""Fitted learners as plain arrays, and the recipes that train them."""
