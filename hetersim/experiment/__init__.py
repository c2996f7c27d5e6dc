"""Wiring one run, and running many."""
