"""Passes over the model that every format shares. Each runs on first use."""
