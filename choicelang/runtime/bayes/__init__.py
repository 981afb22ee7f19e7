"""Sampling the posterior of any model, by Hamiltonian moves of each person and of the parameters in turn."""
