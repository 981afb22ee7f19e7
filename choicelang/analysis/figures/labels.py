"""`label NAME = "TEXT"`: checking what each line names, and saving with the result how each name is printed."""

from collections.abc import Iterator, Mapping, Sequence

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.vocabulary import Program, each_level, entry_name
from choicelang.analysis.fitted import Fitted
from choicelang.dsl import syntax
from choicelang.dsl.definitions import meanings
from choicelang.dsl.diagnostics import did_you_mean, error
from choicelang.dsl.labels import is_number, label_text
from choicelang.dsl.model import ALT, without_alt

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
    return {"labels": labels_of(fitted.population.program)}


def labels_of(program: Program) -> dict[str, str]:
    """The labels as written, and those that follow from them for entries, whose indexes only the model knows."""
    given = {key: caption.text for key, caption in program.model.captions.items()}
    if not given:
        return {}
    labels = dict(given)
    alternatives = [label for block in program.blocks for label in block.alternatives.labels]
    # Columns come before their levels, whose labels begin with the column's.
    for caption in sorted(program.model.captions.values(), key=lambda caption: bool(caption.labels)):
        stem, levels = caption.name.text, [label_text(word.text) for word in caption.labels]
        if levels and stem in OWN_INDEXES:
            if not (levels[0] in alternatives and levels[0] in program.model.classes):
                labels.setdefault(levels[0], caption.text)
        elif levels and stem not in program.registry.families:  # a column's level, as WTP names it
            for column in (stem, without_alt(stem)):
                labels[entry_name(column, levels)] = f"{labels.get(column, column)}: {caption.text}"
        elif ALT in stem and not levels:
            labels.setdefault(without_alt(stem), caption.text)
            for label in alternatives:
                labels.setdefault(stem.replace(ALT, label), f"{caption.text}: {given.get(label, label)}")
    for stem, entry in _entries(program):
        own = [level for _, level in entry]
        shown = [_level(given, index, level) for index, level in entry]
        if (name := entry_name(stem, own)) not in given and shown != own:
            labels[name] = f"{_family(given, stem)}: {', '.join(shown)}"
    return labels


def _entries(program: Program) -> Iterator[tuple[str, Sequence[tuple[str, str]]]]:
    """Each entry of a family of parameters, random variables or `derive`s, with its level of each index."""
    for stem, family in program.registry.families.items():
        for positions in family.entries:
            yield stem, [(index.name, index.labels[at]) for index, at in zip(family.indexes, positions, strict=True)]
    for stem in (*program.expressions.random_families, *program.model.derived):
        name = syntax.Name(program.model.declared[stem].span, stem)
        yield from ((stem, context.levels) for _, context in each_level(program.expressions, name))


def _family(given: Mapping[str, str], stem: str) -> str:
    """An argument that was left out, such as `b.sd`, takes the label of its owner."""
    owner, _, argument = stem.rpartition(".")
    return given.get(stem) or (f"{given[owner]}, {given.get(argument, argument)}" if owner in given else stem)


def _level(given: Mapping[str, str], index: str, level: str) -> str:
    """A bare number is the label of an alternative or a class, and never of a column's level."""
    bare = level if is_number(level) and index not in OWN_INDEXES else given.get(level, level)
    return given.get(entry_name(index, [level]), given.get(entry_name(without_alt(index), [level]), bare))


def _levels(population: Evaluator) -> dict[str, set[str]]:
    """The labels of the alternatives, of the classes, and of each index or column that is read as text."""
    program = population.program
    found = {"class": set(program.model.classes)}
    found["alternative"] = {label for block in program.blocks for label in block.alternatives.labels}
    for name, as_label in program.columns.values():
        if as_label:
            found[name] = set(population.sample.all_labels(name).texts)
    for family in program.registry.families.values():
        for index in family.indexes:
            for name in (index.name, without_alt(index.name)):
                found.setdefault(name, set()).update(index.labels)
    texts = (node for one in program.model.written for node in syntax.walk(one) if isinstance(node, syntax.Text))
    return found | {"": {label_text(text.value) for text in texts}}
