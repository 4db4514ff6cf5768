"""Modular incremental learning: one fixed expert per batch, and four ways to combine them."""
