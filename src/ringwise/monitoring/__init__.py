"""Warnings about a table: drift in its columns or its target, and repeated rows."""
