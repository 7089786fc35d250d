"""The schema, as a validator and as the places in an inventory that it describes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from binary import ROOT
from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match

SCHEMA = json.loads((ROOT / "docs/inventory.schema.json").read_text())
ANY_NAME = "localhost"  # for a key that the user chooses; it suits a registry and a team


def objection(inventory: object) -> str:
    """Why the schema refuses an inventory; "" if it does not."""
    error = best_match(Draft7Validator(SCHEMA).iter_errors(inventory))
    return f"{error.json_path}: {error.message}" if error else ""


def branches(node: dict) -> Iterator[dict]:
    """The node, and all that applies to the same value or to the items of its list."""
    yield node
    if "$ref" in node:
        yield from branches(SCHEMA["definitions"][node["$ref"].removeprefix("#/definitions/")])
    if "items" in node:
        yield from branches(node["items"])
    for branch in node.get("anyOf", []) + node.get("allOf", []):
        yield from branches(branch)


@dataclass
class Place:
    path: tuple[str, ...]
    node: dict

    def __str__(self) -> str:
        return ".".join(self.path)

    def get(self, keyword: str) -> Any:  # noqa: ANN401
        return next((branch[keyword] for branch in branches(self.node) if keyword in branch), None)

    @property
    def keys(self) -> dict[str, "Place"]:
        return {key: Place((*self.path, key), node) for key, node in (self.get("properties") or {}).items()}

    def find(self, dotted: str) -> "Place | None":
        place = self
        for key in filter(None, dotted.split(".")):
            place = place and (place.named_maps() if key == "*" else place.keys.get(key))
        return place

    def named_maps(self) -> "Place | None":
        """Where the user names the keys, and each holds a map of settings."""
        child = Place((*self.path, ANY_NAME), self.get("additionalProperties") or {})
        return child if child.keys else None

    def takes(self, value: object) -> bool:
        return Draft7Validator({"definitions": SCHEMA["definitions"], "allOf": [self.node]}).is_valid(value)

    def holding(self, value: object) -> dict:
        """A smallest inventory with `value` here."""
        for key in reversed(self.path):
            value = {key: [value] if key in ("masters", "nodes") and value else value}
        return {"masters": ["192.0.2.10"]} | value


TOP = Place((), SCHEMA)


def places() -> list[Place]:
    """Every place, but the keys of a definition only under its first use."""
    found, entered = [TOP], set()
    for place in found:
        if place.keys and id(place.get("properties")) not in entered:
            entered.add(id(place.get("properties")))
            found += place.keys.values()
        elif child := place.named_maps():
            found.append(child)
    return found
