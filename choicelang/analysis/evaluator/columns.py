"""Values for each task that come from the data alone, read without lowering the choices among many alternatives."""

from dataclasses import replace

import numpy as np

from choicelang.compiler.graph.interpreter import Integers, evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Array
from choicelang.compiler.lowering.dataset import at_level
from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.compiler.lowering.registry import Registry
from choicelang.compiler.lowering.weights import amounts_of, read_weights
from choicelang.dsl import syntax
from choicelang.dsl.definitions import reached
from choicelang.dsl.diagnostics import error
from choicelang.dsl.labels import label_order, label_text, label_value
from choicelang.dsl.model import CheckedModel
from choicelang.runtime.data.sample import Sample

BLANK = "(missing)"


def task_weights(model: CheckedModel, sample: Sample, expansion: syntax.Expression | None) -> Array:
    """Weight times frequency. An `expansion` takes the place of the model's `weight`, and is not rescaled."""
    if expansion is None:
        weights = read_weights(Expressions(model, sample, Registry(None)))
        return weights.tasks * weights.frequencies[sample.panel.owners]
    expressions = Expressions(replace(model, formulas=model.formulas | {"weight": expansion}), sample, Registry(None))
    return amounts_of(expressions, "weight", TASK) * amounts_of(expressions, "frequency", PERSON)[sample.panel.owners]


def segments(model: CheckedModel, sample: Sample, by: syntax.Expression, most: int) -> tuple[list[str], Integers]:
    """The labels that an expression takes, in order, and each task's place among them. A blank is a label too."""
    node = Expressions(model, sample, Registry(None)).known(by, "a group", Context(as_label=True))
    values = evaluate(at_level(sample, node, TASK, by.span, "a group"), sample.panel, (TASK,))
    distinct, codes = np.unique(values, return_inverse=True)
    if (count := np.count_nonzero(~np.isnan(distinct))) > most:
        message = f"`{by.span.text}` has {count:,} values, and there may be {most:,} groups"
        raise error("too-many-groups", by.span, message, f"band it, as in `{by.span.text} > 40`")
    parts = list(reached(model, [by]))
    texts = [part.value for part in parts if isinstance(part, syntax.Text)]
    columns = [part.text for part in parts if isinstance(part, syntax.Name) and sample.has(part.text)]
    texts += [text for column in columns for text in sample.all_labels(column).texts]
    text_of = {label_value(text): text for text in reversed(texts)}
    labels = [BLANK if np.isnan(one) else text_of.get(one) or label_text(repr(one)) for one in distinct.tolist()]
    order = sorted(range(len(labels)), key=lambda at: (labels[at] == BLANK, label_order(labels[at])))
    return [labels[at] for at in order], np.argsort(order)[codes]
