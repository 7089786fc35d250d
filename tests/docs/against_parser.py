"""The schema against the parser, whose errors list what it would have taken."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import yaml
from binary import INVENTORY, ROOT, refusal, refusals
from jsonschema import Draft7Validator
from schema import SCHEMA, TOP, Place, objection, places

NONSENSE = "z" * 40  # too far from any real word for a "did you mean"
KUBELET = TOP.find("kubernetes.kubelet")
PLACES = [place for place in places() if place.path[:-1] != KUBELET.path]


@cache
def answers() -> list[tuple[Place, str]]:
    """The error at each place for a map with an unknown key, and where a map is right, for a word too."""
    asked = [(place, {NONSENSE: NONSENSE}) for place in PLACES]
    asked += [(place, NONSENSE) for place in PLACES if place.keys and place.path]
    errors = dict.fromkeys(map(str, PLACES), "")
    for (place, _), error in zip(asked, refusals(p.holding(value) for p, value in asked), strict=True):
        errors[str(place)] += error
    return [(place, errors[str(place)]) for place in PLACES]


def differences(place: Place, parser: set[str], schema: set[str]) -> Iterator[str]:
    yield from (f"{place}: only the parser knows {name}" for name in sorted(parser - schema))
    yield from (f"{place}: only the schema knows {name}" for name in sorted(schema - parser))


def the_schema_is_well_formed_and_describes_each_key() -> Iterator[str]:
    Draft7Validator.check_schema(SCHEMA)
    yield from (f"{place} has no description" for place in places() if not place.get("description"))


def maps_have_the_same_keys() -> Iterator[str]:
    for place, error in answers():
        listed = re.search(r"hint: the (?:keys here|add-ons) are (.*)", error)
        if place.path != KUBELET.path:
            yield from differences(place, set(listed[1].split(", ") if listed else []), set(place.keys))
        if place.keys and place.get("additionalProperties") is not False:
            yield f"{place}: the schema lets an unknown key pass"


def the_kubelet_has_the_same_fields() -> Iterator[str]:
    """Its error lists no names, so they come from the parser's table."""
    samples = {"INTEGER": 1, "TRUE": True, "STRING": "a", "ARRAY": ["a"], "OBJECT": {"a": "b"}}
    source = (ROOT / "modules/inventory/sections/kubelet.c").read_text()
    groups = re.findall(r'\{JSON_(\w+), "[^"]*",([^}]*)\}', source)
    fields = {name: samples[kind] for kind, names in groups for name in re.findall(r"\w+", names)}
    yield from differences(KUBELET, set(fields), set(KUBELET.keys))
    yield from filter(None, [*refusals([KUBELET.holding(fields)]), objection(KUBELET.holding(fields))])


def choices_are_the_same() -> Iterator[str]:
    for place, error in answers():
        listed = re.search(r"must be (.*), not .*\n *hint: write \1$", error, re.MULTILINE)
        choices = set(listed[1].split(" or ") if listed else []) - {"true", "false"}
        yield from differences(place, choices, set(place.get("enum") or []))


def each_choice_is_taken_in_any_case() -> Iterator[str]:
    asked = [(place, choice) for place in PLACES for choice in place.get("enum") or []]
    for (place, choice), error in zip(asked, refusals(p.holding(c) for p, c in asked), strict=True):
        # Other errors are for keys that this choice needs beside it.
        if f'not "{choice}"' in error:
            yield error
        if not place.takes(choice.swapcase()):
            yield f"{place}: the schema refuses {choice.swapcase()}"


def numbers_have_the_same_range() -> Iterator[str]:
    for place, error in answers():
        if listed := re.search(r"hint: write a number from (\d+) to (\d+)", error):
            number = Place(place.path, place.get("additionalProperties") or place.node)
            lowest, highest = number.get("minimum"), number.get("maximum")
            # The schema may start lower: masters and nodes share `count`, and only nodes may be 0.
            if lowest is None or lowest > int(listed[1]) or highest != int(listed[2]):
                yield f"{place}: {lowest} to {highest} in the schema, and the parser says: {listed[0]}"


def the_schema_refuses_no_empty_value_that_the_parser_takes() -> Iterator[str]:
    asked = [(place, empty) for place in PLACES[1:] for empty in (None, "", [], {}) if not place.takes(empty)]
    for (place, empty), error in zip(asked, refusals(p.holding(e) for p, e in asked), strict=True):
        if str(place) not in error:
            yield f"{place}: only the schema refuses {empty!r}"


def both_take_the_unusual_forms() -> Iterator[str]:
    for text in Path(__file__).with_name("forms.yml").read_text().split("---\n"):
        yield from filter(None, [refusal({INVENTORY: text}), objection(yaml.safe_load(text))])


CHECKS = [
    the_schema_is_well_formed_and_describes_each_key,
    maps_have_the_same_keys,
    the_kubelet_has_the_same_fields,
    choices_are_the_same,
    each_choice_is_taken_in_any_case,
    numbers_have_the_same_range,
    the_schema_refuses_no_empty_value_that_the_parser_takes,
    both_take_the_unusual_forms,
]
