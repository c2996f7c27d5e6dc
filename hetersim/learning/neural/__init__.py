"""PyTorch models, trained at any bit-width per client."""
