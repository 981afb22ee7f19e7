"""What a result keeps of its sample. Counts follow `frequency`, but not `weight`."""

from choicelang.runtime.results.records import Record, optional


class Fingerprint(Record):
    """Digests that tell samples apart. Only `people` needs `person`, so a logit and a panel model agree in the rest."""

    answers: str
    measures: str | None
    weights: str
    people: str | None
    columns: dict[str, str]
    sampled: str | None = optional()  # the alternatives that `sample` drew


class KeptRows(Record):
    """What one `keep` did."""

    condition: str
    line: int
    rows_before: int
    rows_after: int
    file: str | None = optional()  # the included file that holds the line, if any

    @property
    def place(self) -> str:
        return f"line {self.line}" + (f" of {self.file}" if self.file else "")


class TasksPerPerson(Record):
    fewest: int
    mean: float
    most: int


class AlternativeCounts(Record):
    offered: float
    chosen: float
    share: float
    always_chosen_by: float | None  # people, if any has several tasks
    mean_amount: float | None = optional()  # of a good, where it is consumed; `chosen` and `share` are of such tasks


class ChoiceCounts(Record):
    name: str
    tasks: float
    alternatives: dict[str, AlternativeCounts]


class LevelCounts(Record):
    """How often a level of an attribute was on offer in a block, and picked: as best, and under best-worst as worst."""

    block: str
    attribute: str
    level: str
    offered: float
    chosen: float
    worst: float | None


class AnswerCounts(Record):
    name: str
    answered: float
    blank: float
    levels: dict[str, float] | None


class SuspectCode(Record):
    """A value that looks like a code for a missing one, and the number of tasks in which the model reads it."""

    column: str
    value: float
    count: float


class SampleSummary(Record):
    """`people` and `tasks` count those without an answer too. `clusters` counts only those with one."""

    name: str
    rows: int
    keeps: list[KeptRows]
    notes: list[str]
    clusters: float
    fingerprint: Fingerprint
    people: float
    tasks: float
    tasks_per_person: TasksPerPerson
    choices: list[ChoiceCounts]
    answers: list[AnswerCounts]
    suspect_codes: list[SuspectCode]
