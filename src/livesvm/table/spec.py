"""The limits that each target's results should keep within, for all rows or by group."""

import re
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from livesvm.notes import Note, counted, listed
from livesvm.reading.cells import folded
from livesvm.reading.schema import Schema
from livesvm.table import bounds

_NO_LIMITS = np.nan, np.nan


class Spec(NamedTuple):
    limits: dict[str, dict[str | None, tuple[float, float]]]  # by target, then by folded group or None for the others

    @classmethod
    def of(cls, given: Any, schema: Schema, has_group: bool) -> "Spec":
        limits: dict[str, dict[str | None, tuple[float, float]]] = {}
        targets = {column.name: column for column in schema.targets}
        for text in bounds.as_texts(given):
            named, _, span = text.rpartition("=")
            name, group = bounds.split(named or text, schema.known_names, "@")
            if name not in targets:
                raise ValueError(f"A spec is for a target, and {name!r} is not one.")
            if targets[name].is_category:
                raise ValueError(f"{name!r} has classes, so it takes no spec. Each class has its own probability.")
            if group is not None and not has_group:
                raise ValueError(
                    f"{text!r} is for one group, but the model has no column of groups. Name one with --group."
                )
            key = None if group is None else _key_of(group)
            if key in limits.setdefault(name, {}):
                raise ValueError(f"{named!r} has two specs. Give both limits in one, as LOW:HIGH.")
            limits[name][key] = bounds.ends_of(span, text)
        return cls(limits)

    def replaced_by(self, other: "Spec") -> "Spec":
        """For the targets that the other has."""
        return Spec(self.limits | other.limits)

    def of_rows(self, target: str, groups: np.ndarray) -> np.ndarray:
        """A low and a high limit for each row, or NaN. `groups` has each row's as text, or None."""
        own = self.limits.get(target, {})
        others = own.get(None, _NO_LIMITS)
        if not own.keys() - {None}:
            return np.tile(others, (len(groups), 1))
        by_group = {each: own.get(each and _key_of(each), others) for each in set(groups.tolist())}
        return np.array([by_group[each] for each in groups.tolist()]).reshape(-1, 2)

    def notes(self, target: str, groups: np.ndarray, limits: np.ndarray) -> list[Note]:
        lacking = groups[np.isnan(limits[:, 0])].tolist()
        if not lacking:
            return []
        named = listed([each or "(blank)" for each in dict.fromkeys(lacking)])
        finding = (
            f"{target!r} has no spec for {named}, so there is no chance of passing for {counted(len(lacking), 'row')}."
        )
        return [Note("no_spec", finding, target)]

    def check_groups(self, known: set[str]) -> list[Note]:
        """`known` are the groups that rows have. A slip in one's name would give it the others' limits."""
        spelling_of = {_key_of(each): each for each in sorted(known)}
        notes = []
        for name, own in self.limits.items():
            unknown = [each for each in own if each is not None and each not in spelling_of]
            for key, other in product(unknown, sorted(spelling_of.keys() - own.keys())):
                if _is_slip(key, other):
                    raise ValueError(
                        f"{name!r} has a spec for {key!r}, which no row has. Is it {spelling_of[other]!r}? "
                        "If not, give that group a spec of its own too."
                    )
            if unknown:
                finding = f"No row has the group {listed([*map(repr, unknown)])}, which {name!r} has a spec for."
                notes.append(Note("spec_group", finding, name))
        return notes


def _key_of(group: str) -> str:
    """A group that is a number may be written 2 or 2.0."""
    return folded(re.sub(r"^(-?\d+)\.0*$", r"\1", group))


def _is_slip(key: str, other: str) -> bool:
    """The same letters in another order, or one name is the other and a suffix."""
    if key.isdecimal() and other.isdecimal():
        return False
    shorter, longer = sorted((re.sub(r"[\W_]", "", each) for each in (key, other)), key=len)
    return sorted(shorter) == sorted(longer) or (longer.startswith(shorter) and not longer[len(shorter) :].isdecimal())
