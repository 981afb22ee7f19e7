"""The steps that bring a saved result from each released format version to the next. They change no number."""

from collections.abc import Callable

from choicelang.runtime.results.records import Json


def _from_version_1(document: Json) -> Json:
    """Version 1 used robust errors only with weights, and never corrected for few clusters."""
    if "stack" in (text := document["model"]["text"]):
        from choicelang.dsl.upgrade import with_explicit_keys

        document = document | {"model": document["model"] | {"text": with_explicit_keys(text)}}
    return document | {"errors": "robust" if document["weighted"] else "hessian", "degrees_of_freedom": None}


STEPS: dict[int, Callable[[Json], Json]] = {1: _from_version_1}
VERSION = max(STEPS) + 1


def migrated(document: Json, version: int) -> Json:
    """Bring a document of an earlier `version` up to the present one."""
    for step in range(version, VERSION):
        document = STEPS[step](document)
    return document
