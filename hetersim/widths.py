"""The terms in which time and learning both speak of a task's bit-widths."""

FLOAT_BITS = 32
"""The width at which nothing is quantized."""
DOWNLOAD, COMPUTE, UPLOAD = 0, 1, 2
"""A task's three stages, each of which may use its width."""
