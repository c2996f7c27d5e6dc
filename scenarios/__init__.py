"""The scenarios that ship with hetersim."""
