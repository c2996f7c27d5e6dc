"""Federated data sets and their readers."""
