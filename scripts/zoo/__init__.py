"""Test models with seeded weights, exported from PyTorch by `make slow` and `make bench`."""
