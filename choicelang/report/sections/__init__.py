"""The tables that show a result."""

from importlib import import_module

from choicelang.report.labels import with_labels
from choicelang.report.sections.estimates import estimates_table, fit_table
from choicelang.report.table import ReportTable
from choicelang.runtime.results.result import Result

# For a key of a result's figures, the module here whose `tables(result)` shows it. This is also their order.
SECTIONS: dict[str, str] = {
    "splines": "splines",
    "lambdas": "rules",
    "screens": "rules",
    "classes": "classes",
    "attendance": "attendance",
    "tastes": "tastes",
    "derived": "welfare",
    "tests": "wald_tests",
    "wtp": "welfare",
    "wtp_omitted": "welfare",
    "surplus_per_trip": "welfare",
    "scenarios": "welfare",
    "states": "welfare",
    "valuation": "valuation",
    "not_computed": "not_computed",
}


def result_tables(result: Result) -> list[ReportTable]:
    modules = dict.fromkeys(module for key, module in SECTIONS.items() if result.figures.get(key))
    further = [table for module in modules for table in import_module(f"{__name__}.{module}").tables(result)]
    if result.calibration:
        from choicelang.report.sections.calibration import calibration_table, target_tables

        further = [*target_tables(result, result.calibration), _parameter_table(result), *further]
        return [calibration_table(result, result.calibration), *(with_labels(table, result) for table in further)]
    if result.posterior:
        from choicelang.report.sections.posterior import posterior_table, priors_table, run_table

        own = (posterior_table(result), priors_table(result.posterior))
        return [run_table(result, result.posterior), *(with_labels(table, result) for table in (*own, *further))]
    return [fit_table(result), *(with_labels(table, result) for table in (estimates_table(result), *further))]


def _parameter_table(result: Result) -> ReportTable:
    from choicelang.report.sections.posterior import posterior_table

    return posterior_table(result) if result.posterior else estimates_table(result)
