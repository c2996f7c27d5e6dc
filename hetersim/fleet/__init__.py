"""Devices: their classes, links, availability and costs."""
