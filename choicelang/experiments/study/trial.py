"""Each candidate on a trial sample, before any work is shared out."""

from dataclasses import replace

from choicelang.analysis.whole_fit import check_all
from choicelang.dsl.diagnostics import ChoiceError, did_you_mean
from choicelang.experiments.study.plan import Candidate, Plan, StudySetting, checked
from choicelang.experiments.study.replication import FIGURES, UNLUCKY, prepared


def checked_on_trial(plan: Plan) -> Plan:
    """Mark the candidates that are identified in each setting, so that no later fit need check."""
    known: dict[str, set[str]] = {}
    identified: dict[tuple, bool] = {}

    def passes(candidate: Candidate, setting: StudySetting) -> bool:
        design = setting.design
        alike = (candidate.name, setting.model, id(design.given), design.people, design.tasks)
        if (key := (*alike, *setting.fixed[candidate.name])) not in identified:
            try:
                problem = prepared(candidate, setting, frame := plan.protocol.sample(setting, 0).frame)
                known.setdefault(candidate.name, set()).update(problem.program.parameters.names)
                identified[key] = not check_all(problem, frame).errors
            except ChoiceError as mistake:
                if mistake.diagnostics[0].code not in UNLUCKY:
                    raise
                identified[key] = False
        return identified[key]

    candidates = plan.protocol.candidates
    settings = [replace(each, identified=[c.name for c in candidates if passes(c, each)]) for each in plan.settings]
    if len(known) == len(candidates):
        _check_names(plan, known)
    return replace(plan, settings=settings)


def _check_names(plan: Plan, known: dict[str, set[str]]) -> None:
    """A true value or a report for something that is not estimated is a slip."""
    shared, wanted = plan.entries.formulas("truth"), []
    for candidate in plan.protocol.candidates:
        model, estimated = checked(candidate.model), known[candidate.name]
        estimated |= {*model.derived, *(n for n in candidate.truth if n.startswith(FIGURES) and "price" in model.roles)}
        own = [name for name in (*candidate.truth, *candidate.fix) if name not in shared]
        wanted += [(name, f"`{candidate.name}` does not estimate", estimated) for name in own]
    anywhere = set().union(*known.values())
    for name, subject, among in wanted + [(n, "no candidate estimates", anywhere) for n in (*shared, *plan.report)]:
        if name not in among:
            raise plan.entries.mistake(name, f"{subject} `{name}`", did_you_mean(name, among))
