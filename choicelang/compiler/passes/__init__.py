"""Transformations of a graph: regrouping, derivatives, and staging into loops."""
