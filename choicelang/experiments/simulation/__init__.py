"""Simulated answers, drawn from the same graph that a fit maximises."""

from choicelang.experiments.simulation.design import Design, read_design
from choicelang.experiments.simulation.simulator import Simulated, simulate

__all__ = ["Design", "Simulated", "read_design", "simulate"]
