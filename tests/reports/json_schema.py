"""Reads the schema in docs/json.md, and holds JSON documents against it."""

import re

from tests.harness import ROOT

ROW = re.compile(r"^\| (\w*) ?\| (those of|`[^|]+`) \| ([^|]+) \|", re.MULTILINE)
SCALARS = {"int": {int}, "number": {int, float}, "text": {str}, "bool": {bool}, "null": {type(None)}}


class Schema:
    """`unseen` are the objects that no document has had yet."""

    def __init__(self):
        self.objects, self.parents, name = {}, {}, None
        for first, keys, kind in ROW.findall((ROOT / "docs/json.md").read_text(encoding="utf-8")):
            name = first or name
            members = self.objects.setdefault(name, {})
            if keys == "those of":
                self.parents[name] = kind.split(", ")
                members.update(item for parent in self.parents[name] for item in self.objects[parent].items())
            else:
                members.update(dict.fromkeys(re.findall(r"\w+", keys), kind))
        self.unseen = set(self.objects)

    def check(self, value, kind, place=""):
        kind = kind.removesuffix(" or absent")
        if kind.endswith(" or null"):
            self.check(value, "null" if value is None else kind.removesuffix(" or null"), place)
        elif kind.startswith(("list of ", "map of ")):
            assert type(value) is (list if kind.startswith("list") else dict), place
            for item in value if isinstance(value, list) else value.values():
                self.check(item, kind.partition(" of ")[2], f"{place}[]")
        elif kind in SCALARS:
            assert type(value) in SCALARS[kind] and value == value, f"{place} is {value!r}, not {kind}"
        else:
            self._check_object(value, kind, place)

    def _check_object(self, value, name, place):
        members = self.objects[name]
        expected = {key for key, kind in members.items() if key in value or not kind.endswith(" or absent")}
        assert set(value) == expected, f"{place} differs from {name} in docs/json.md: {set(value) ^ expected}"
        self.unseen -= {name, *self.parents.get(name, ())}
        for key, item in value.items():
            self.check(item, members[key], f"{place}.{key}")
