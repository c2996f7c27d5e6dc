"""A discrete-event simulator of federated learning on unequal devices."""
