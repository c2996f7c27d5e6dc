"""Federated LMS filters that learn from coarse ADCs."""
