"""Refusing a flag whose value was left out, where the parser would take the next flag for that value."""

from itertools import zip_longest
from typing import Any

from typer.core import TyperCommand, TyperOption

from biasdiff.core import InputError


class WithValues(TyperCommand):
    """Otherwise `--report --strict` would write a file of that name, and gate less strictly than was asked."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = [parameter for parameter in self.get_params(ctx) if isinstance(parameter, TyperOption)]
        flags = {flag: option for option in options for flag in (*option.opts, *option.secondary_opts)}
        for flag, following in zip_longest(args, args[1:]):
            bare = following is None or following.partition("=")[0] in flags
            if bare and (option := flags.get(flag)) and not option.is_flag:
                raise InputError(f"{flag} has no value. Write it as {flag} {option.metavar or 'VALUE'}. {option.help}")
        return super().parse_args(ctx, args)
