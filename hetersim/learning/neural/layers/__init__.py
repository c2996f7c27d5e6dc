"""Faster twins of PyTorch's layers, for the small batches of federated training on a CPU."""
