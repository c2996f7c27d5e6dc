"""The SimPy processes of a round. Nothing here sees a tensor."""
