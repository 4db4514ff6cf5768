"""Ringwise against its peers. The manual's page of benchmarks is written from these."""
