"""Errors that a user can act on. Each message names the value, what is wrong and the next step."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class BiasdiffError(Exception):
    """Anything that the command line reports as one message, without a traceback."""

    exit_status = 3


class InputError(BiasdiffError):
    """The input was refused."""

    exit_status = 2


class Declined(InputError):
    """A combination with no meaning, such as a cloze benchmark on a classifier."""


class RunFailed(BiasdiffError):
    """The input was fine, but the work could not be finished."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not in a table, with the nearest one that is."""
    names = list(known)
    near = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f' Did you mean "{near[0]}"?' if near else ""
    return InputError(f'Unknown {what} "{name}".{hint} Choose from: {", ".join(names) or "(there are none)"}.')


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'{purpose} needs the "{extra}" extra ({error}). In the biasdiff checkout, run: pip install ".[{extra}]"'
        ) from error
