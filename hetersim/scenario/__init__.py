"""Scenario files: their schema, loading, variants and sweeps."""
