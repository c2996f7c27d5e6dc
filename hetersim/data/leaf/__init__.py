"""The JSON format of LEAF (Caldas et al., 2018)."""
