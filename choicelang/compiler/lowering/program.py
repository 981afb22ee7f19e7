"""A model on its data: all its parts as graphs, and the likelihood that joins them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, partial

from choicelang.compiler.graph.algebra import apply, element, logsumexp, position, stack, total, where
from choicelang.compiler.graph.node import CLASS_RANK, ONE, PERSON, TASK, ZERO, Axis, Node, add, nodes, rewrite
from choicelang.compiler.lowering.answers import Answer
from choicelang.compiler.lowering.breakpoints import start_among_data
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.coverage import check_coverage
from choicelang.compiler.lowering.dataset import Dataset, at_level
from choicelang.compiler.lowering.expressions import PLAIN, Context, Expressions
from choicelang.compiler.lowering.indexes import index_labels
from choicelang.compiler.lowering.params import declare_params
from choicelang.compiler.lowering.registry import Index, Registry
from choicelang.compiler.lowering.splines import declare_splines
from choicelang.compiler.lowering.starts import find_mirrors, lift_off_zero
from choicelang.compiler.lowering.variables import Standard, Variables, kernel_draws
from choicelang.compiler.models.parameters import Parameter, Role
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error
from choicelang.dsl.labels import label_text
from choicelang.dsl.model import CheckedModel
from choicelang.dsl.settings import CENTRED_SCHEMES

Draws = Callable[[Axis, Axis | None], Standard]  # given the axes of dimensions and classes
Factor = tuple[Node, Node]  # a log-probability, and the mask under which it counts


class Program:
    """`draws` and `task_draws` replace the model's own integration, for prediction and simulation."""

    def __init__(
        self, model: CheckedModel, data: Dataset, draws: Draws | None = None, task_draws: Draws | None = None
    ) -> None:
        self.model, self.data = model, data
        self.classes = Axis("latent_class", len(model.classes), rank=CLASS_RANK) if model.classes else None
        self.registry = Registry(self.classes)
        self.expressions = Expressions(model, data, self.registry)
        self.centred = not draws and model.settings.scheme in CENTRED_SCHEMES
        self._refuse_clashes()

        self.blocks = [Block(self.expressions, statement) for statement in model.choices]
        self.answers = [Answer(self.expressions, statement) for statement in model.answers]
        if data.fitting:
            check_coverage(data, self.blocks, self.answers)
        self.variables = Variables(self.expressions, self._index)
        if model.classes and "membership" not in model.formulas:
            span = next(statement.span for statement in model.statements if isinstance(statement, syntax.Classes))
            index = Index("class", model.classes, model.classes[-1])
            self.registry.declare(Parameter("membership", span, role=Role.MEMBERSHIP), [index])
        self.splines = declare_splines(self.expressions, self.blocks, self.answers) if model.has_splines else []
        declare_params(self.expressions, self._index)
        self.registry.close()
        self.parameters = self.registry.parameters

        for spline in self.splines:
            spline.close()
        self.variables.close()
        self.expressions.variable = self.variables.value
        self.variables.person = self._standard(False, draws or partial(kernel_draws, centred=self.centred))
        self.variables.task = self._standard(True, task_draws or self._task_points)
        for answer in self.answers:
            answer.task_draws = self.variables.task.axis

    def _standard(self, each_task: bool, draws: Draws) -> Standard:
        dimensions = Axis("dimension", self.variables.counts[each_task])
        return draws(dimensions, self.classes) if dimensions.size else Standard(dimensions, ZERO)

    def _task_points(self, dimensions: Axis, classes: Axis | None) -> Standard:
        axis, z, log_weight = self.data.task_points(dimensions)
        return Standard(dimensions, z, axis, log_weight)

    def _refuse_clashes(self) -> None:
        for name in self.data.names if self.data.fitting else ():
            if name in self.model.declared and name not in self.model.lets:
                message = f"`{name}` is declared here, but is also a column of {self.data.name}"
                raise error("name-is-column", self.model.declared[name].span, message, "give it another name")

    def _index(self, word: syntax.Word) -> Index:
        if word.text == "class":
            if not self.model.classes:
                raise error("no-classes", word.span, "`per class` needs classes", "add a line such as `classes 2`")
            return Index("class", self.model.classes)
        if word.text == "alternative":
            if not self.blocks:
                raise error("no-alternative", word.span, "there are no alternatives without a `choice` block")
            return Index(word.text, tuple({label: 0 for block in self.blocks for label in block.alternatives.labels}))
        choice_sets = [block.alternatives for block in self.blocks]
        labels = self.data.remember(f"labels of {word.text}", lambda: index_labels(self.expressions, word, choice_sets))
        by_code = {label_text(repr(code)): text for text, code in self.data.codes(word.text).items()}
        return Index(word.text, tuple(labels), by_code=by_code)

    def log_membership(self, context: Context = PLAIN) -> Node:
        """The log of each class's probability."""
        if not self.classes:
            return ZERO
        if formula := self.model.formulas.get("membership"):
            index = at_level(self.data, self.expressions.node(formula, context), PERSON, formula.span, "`membership`")
            self.expressions.require(index, formula.span)
            drawn = self.variables.person.axis in index.axes  # then a shared parameter may be a latent variable's
            for parameter in (self.parameters.items[at] for at in self.registry.used(index, self.data.panel)):
                if (parameter.in_class is not None or not drawn) and parameter.role is Role.COEFFICIENT:
                    parameter.role = Role.MEMBERSHIP
        else:
            index = self.expressions.parameter("membership", self.registry.families["membership"].pattern.span)
        z = self.variables.person.z
        if self.classes not in z.axes or z not in nodes(index):
            return index - logsumexp(self.classes, index)
        # Each class has points of its own, and the indexes of all its rivals must be taken at those same points.
        rivals = Axis("rival_class", self.classes.size)
        return index - logsumexp(rivals, _along(index, self.classes, rivals, z))

    def log_prior(self, context: Context = PLAIN) -> Node:
        """The log weight of each draw and class, before anything is observed."""
        return self.variables.person.log_weight + self.log_membership(context)

    def log_conditional(self, blocks: Sequence[Block], answers: Sequence[Answer]) -> Node:
        """The log-probability of these parts of a person's record, given their draw and class."""
        factors = {TASK: [(block.log_probability(), block.asked) for block in blocks], PERSON: list[Factor]()}
        alike: dict[tuple[Axis, str, int], list[Factor]] = defaultdict(list)
        for answer in answers:
            factor = answer.log_probability()
            alike[answer.level, answer.family.name, len(factor[0].args)].append(factor)
        for (level, *_), group in alike.items():
            factors[level].append(_looped(group) if len(group) > 1 else group[0])
        inner = self.variables.task
        if inner.axis and (drawn := [factor for factor in factors[TASK] if inner.axis in factor[0].axes]):
            joint = add(inner.log_weight, *(where(mask, body, 0) for body, mask in drawn))
            factors[TASK] = [*(f for f in factors[TASK] if f not in drawn), (logsumexp(inner.axis, joint), ONE)]
        return add(*(total(TASK, *f) for f in factors[TASK]), *(where(mask, body, 0) for body, mask in factors[PERSON]))

    def integrated(self, log_integrand: Node) -> Node:
        """The log of the sum over draws and classes."""
        for axis in filter(None, (self.classes, self.variables.person.axis)):
            log_integrand = logsumexp(axis, log_integrand)
        return log_integrand

    @cached_property
    def log_integrand(self) -> Node:
        integrand = self.log_prior() + self.log_conditional(self.blocks, self.answers)
        start_among_data(self.expressions)
        lift_off_zero(self.expressions)
        self.parameters.mirrors = find_mirrors(self.expressions, self.variables.first)
        return integrand

    @cached_property
    def loglik(self) -> Node:
        """Each person's log-likelihood."""
        mixture = self.classes or self.variables.person.axis
        return self.integrated(apply("traced", self.log_integrand)) if mixture else self.log_integrand


def _along(root: Node, old: Axis, new: Axis, kept: Node) -> Node:
    """`root` with one axis in place of another, except within `kept`."""

    def moved(node: Node) -> Node | None:
        if node is kept or old not in node.axes:
            return node
        if node.op == "stack" and node.detail is old:
            return stack(new, [rewrite(layer, moved) for layer in node.args])
        return element(node, old, position(new)) if node.known else None

    return rewrite(root, moved)


def _looped(factors: list[Factor]) -> Factor:
    """Answers of one family share one loop, so the code does not grow with their number."""
    items = Axis("item", len(factors))
    bodies, masks = zip(*factors, strict=True)
    return total(items, stack(items, bodies), stack(items, masks)), ONE
