"""Monte Carlo studies: simulate from a true model, fit candidates, and compare them with the truth."""

from choicelang.experiments.study.runner import run_study
from choicelang.experiments.study.summary import Findings

__all__ = ["Findings", "run_study"]
