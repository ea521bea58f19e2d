"""Experiments: one file that names contestants, tracks and a budget."""
