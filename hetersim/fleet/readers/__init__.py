"""Readers of device, link, compute and availability files."""
