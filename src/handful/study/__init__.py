"""Compares recipes over training sizes, hidden sizes, penalty weights and seeds."""
