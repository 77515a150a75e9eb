"""Checks on a pipeline's steps, and on the arguments of its calls."""

from typing import Any

from sklearn import get_config
from sklearn.pipeline import make_pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from livesvm.estimators.base import LiveModel
from livesvm.pipeline.steps import Steps, is_placeholder


def named(steps: Any) -> Any:
    """Give names to a list of bare steps. Anything else comes back as the same object, which `clone` requires."""
    if isinstance(steps, list | tuple) and steps and not any(isinstance(step, list | tuple) for step in steps):
        return make_pipeline(*steps).steps
    return steps


def check_steps(steps: Any) -> None:
    if not (isinstance(steps, list | tuple) and steps and all(map(_is_pair, steps))):
        raise ValueError(f"steps must be a list of (name, step) pairs, or a list of steps, not {steps!r}.")
    names = [name for name, _ in steps]
    for name, step in steps:
        if names.count(name) > 1 or name == "steps" or "__" in name:
            raise ValueError(f"A step cannot be named {name!r}: names must be unique, not 'steps', and have no '__'.")
        if isinstance(step, type):
            raise TypeError(f"The step {name!r} is a class. Write {step.__name__}() to make an instance.")
    for name, step in steps[:-1]:
        if not (step is None or step == "passthrough" or (hasattr(step, "fit") and hasattr(step, "transform"))):
            raise TypeError(f"The step {name!r} must be a transformer or 'passthrough', not {step!r}.")
    _, last = steps[-1]
    if not isinstance(last, LiveModel):
        raise TypeError(f"The last step must be one of livesvm's estimators, such as IncrementalSVC(), not {last!r}.")


def estimator_arguments(steps: Steps, params: dict[str, Any]) -> dict[str, Any]:
    """`params` without the last step's name in front. Transformers get none, so none may be meant for them."""
    last_name, _ = steps[-1]
    arguments = {name.removeprefix(f"{last_name}__"): value for name, value in params.items()}
    if len(arguments) < len(params):
        raise ValueError(f"One of {list(params)} is given twice, with and without the name of the last step.")
    strays = [name for name in arguments if "__" in name]
    if get_config()["enable_metadata_routing"]:
        for _, step in steps[:-1]:
            if not is_placeholder(step):
                strays += get_routing_for_object(step).consumes("fit", arguments)
    if strays:
        raise ValueError(
            f"A LivePipeline passes {strays[0]!r} to no transformer, only to its last step, {last_name!r}."
        )
    return arguments


def _is_pair(step: Any) -> bool:
    return isinstance(step, list | tuple) and len(step) == 2 and isinstance(step[0], str)
