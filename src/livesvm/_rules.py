"""Checks on the parameters of estimators and policies."""

from collections.abc import Callable
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np

Rule = tuple[Callable[[Any], bool], str]


def is_real(value: Any) -> bool:
    return isinstance(value, float | int | Real) and -inf < value < inf  # type: ignore[operator]


def is_whole(value: Any) -> bool:
    return isinstance(value, int | Integral)


def at_least(least: int) -> Rule:
    return lambda value: is_whole(value) and value >= least, f"a whole number, {least} or more"


def optional(rule: Rule) -> Rule:
    return lambda value: value is None or rule[0](value), f"None or {rule[1]}"


def one_of(*choices: str) -> Rule:
    return lambda value: isinstance(value, str) and value in choices, "one of " + ", ".join(map(repr, choices))


POSITIVE: Rule = lambda value: is_real(value) and value > 0, "a finite number above 0"
NOT_NEGATIVE: Rule = lambda value: is_real(value) and value >= 0, "a finite number, 0 or more"
THREADS: Rule = lambda value: value is None or (is_whole(value) and value != 0), "None or a whole number other than 0"
FLAG: Rule = lambda value: isinstance(value, bool | np.bool_), "True or False"


def check_parameters(owner: object, rules: dict[str, Rule]) -> None:
    for name, value in vars(owner).items():
        if name in rules and not rules[name][0](value):
            raise ValueError(
                f"The {name!r} parameter of {type(owner).__name__} must be {rules[name][1]}. Got {value!r}."
            )
