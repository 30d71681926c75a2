"""Runs the benchmarks side by side and holds the figures against the targets. Start it with scripts/benchmark."""
