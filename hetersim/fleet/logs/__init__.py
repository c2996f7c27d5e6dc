"""A fleet rebuilt from a log of its tasks."""
