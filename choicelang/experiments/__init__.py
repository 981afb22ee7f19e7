"""Simulated data, and Monte Carlo studies."""
