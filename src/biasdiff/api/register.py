"""`register`: add a benchmark or a method from outside the package."""

from typing import Any

from biasdiff.benchmarks import BENCHMARKS
from biasdiff.core import Benchmark, InputError, Intervention
from biasdiff.core.registry import Registry
from biasdiff.interventions import PROMPT_METHODS, WEIGHT_METHODS
from biasdiff.interventions.repairs import REPAIR_METHODS

_REGISTRIES: tuple[Registry[Any], ...] = (BENCHMARKS, PROMPT_METHODS, WEIGHT_METHODS, REPAIR_METHODS)


def register(*definitions: Benchmark | Intervention, replace: bool = False) -> None:
    """Make benchmarks and prompt, weight and repair methods known by their names, for the rest of this process.

    `replace` lets one take the place of an earlier one that this function added, as when a notebook's cell runs again.
    """
    for definition in definitions:
        registry = next((known for known in _REGISTRIES if isinstance(definition, known.kind)), None)
        if registry is None:
            kinds = ", ".join(known.kind.__name__ for known in _REGISTRIES)
            raise InputError(f"A {type(definition).__name__} cannot be registered. Give one of: {kinds}.")
        registry.add(definition, replace)


def registered() -> list[Benchmark | Intervention]:
    """What `register` has added, for another process to register too. Entry points need no such help."""
    return [definition for registry in _REGISTRIES for definition in registry.added.values()]
