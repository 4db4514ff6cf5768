"""Ringwise beside its peers. `python -m benchmarks` runs them and writes docs/explanation/benchmarks.md."""
