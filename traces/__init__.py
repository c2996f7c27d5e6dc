"""The trace files and device tables that ship with hetersim."""
