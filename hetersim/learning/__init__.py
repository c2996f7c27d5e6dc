"""Learners, the quantizer and aggregation. Nothing here sees the clock."""
