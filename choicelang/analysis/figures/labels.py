"""`label NAME = "TEXT"`: checking what each line names, and saving with the result how each name is printed."""

from collections.abc import Mapping

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.vocabulary import entry_name
from choicelang.analysis.fitted import Fitted
from choicelang.dsl import syntax
from choicelang.dsl.definitions import meanings
from choicelang.dsl.diagnostics import did_you_mean, error
from choicelang.dsl.labels import is_number, label_text
from choicelang.dsl.model import ALT

OWN_INDEXES = ("alternative", "class")


def check(population: Evaluator) -> None:
    """Refuse a label for something that the model and its data do not have."""
    program, model = population.program, population.program.model
    indexes = _levels(population)
    nodes = [node for statement in model.written for node in syntax.walk(statement)]
    words = {node.text for node in nodes if isinstance(node, syntax.Name)}  # Another variant's names count too.
    declared = [one for one in model.written if isinstance(one, syntax.Random | syntax.Definition | syntax.Option)]
    words |= {word.text for one in declared for word in (one.names if isinstance(one, syntax.Random) else [one.name])}
    words |= {node.head.function.text for node in nodes if isinstance(node, syntax.NestLine)}
    columns = {name.casefold() for name in program.data.names}
    names = {*words, *program.parameters.names, *program.registry.families, *model.scenarios, *model.tests}
    levels = {level for own in indexes.values() for level in own}
    for key, caption in model.captions.items():
        stem = caption.name.text
        if is_number(key) and sum(key in indexes.get(index, ()) for index in OWN_INDEXES) != 1:
            message = f"`{key}` does not say whose level it is"
            fix = f'name its column or parameter, as in `label size[{key}] = "..."`'
            raise error("unknown-label", caption.name.span, message, fix)
        if not caption.labels:
            is_known = key in names | levels or stem.casefold() in columns or bool(meanings(stem, program.data.names))
        elif stem in indexes:
            is_known = len(caption.labels) == 1 and label_text(caption.labels[0].text) in indexes[stem]
        else:
            is_known = key in names or stem not in program.registry.families and (stem in names or stem in columns)
        if not is_known and not (model.options and stem.rpartition(".")[0] in words):
            known = [*names, *levels, *program.data.names]
            known += [entry_name(stem, [level]) for level in indexes.get(stem, ())]
            message = f"`{key}` is not a parameter, a column, a level or an alternative of this model"
            raise error("unknown-label", caption.name.span, message, did_you_mean(key, known, "remove this line"))


def figures(fitted: Fitted) -> dict[str, dict[str, str]]:
    """The labels as written, and those that follow from them for entries, whose indexes only the model knows."""
    program = fitted.population.program
    given = {key: caption.text for key, caption in program.model.captions.items()}
    labels = dict(given)
    for caption in program.model.captions.values():
        stem = caption.name.text
        if caption.labels and stem not in program.registry.families:  # a column's level, as WTP names it
            key = entry_name(stem, [label_text(word.text) for word in caption.labels])
            labels[key] = f"{given.get(stem, stem)}: {caption.text}"
        elif ALT in stem and not caption.labels:
            for label in (label for block in program.blocks for label in block.alternatives.labels):
                labels.setdefault(stem.replace(ALT, label), f"{caption.text}: {given.get(label, label)}")
    for stem, family in program.registry.families.items():
        for positions, entry in family.entries.items():
            own = [index.labels[at] for index, at in zip(family.indexes, positions, strict=True)]
            shown = [_level(given, index.name, level) for index, level in zip(family.indexes, own, strict=True)]
            if entry.name not in given and shown != own:
                labels[entry.name] = f"{given.get(stem, stem)}: {', '.join(shown)}"
    return {"labels": labels}


def _level(given: Mapping[str, str], index: str, level: str) -> str:
    """A bare number is the label of an alternative or a class, and never of a column's level."""
    bare = level if is_number(level) and index not in OWN_INDEXES else given.get(level, level)
    return given.get(entry_name(index, [level]), bare)


def _levels(population: Evaluator) -> dict[str, set[str]]:
    """The labels of the alternatives, of the classes, and of each index or column that is read as text."""
    program = population.program
    found = {"class": set(program.model.classes)}
    found["alternative"] = {label for block in program.blocks for label in block.alternatives.labels}
    for name, as_label in program.columns.values():
        if as_label:
            found[name] = set(population.sample.table.labels(name).texts)
    for family in program.registry.families.values():
        for index in family.indexes:
            found.setdefault(index.name, set()).update(index.labels)
    texts = (node for one in program.model.written for node in syntax.walk(one) if isinstance(node, syntax.Text))
    return found | {"": {label_text(text.value) for text in texts}}
