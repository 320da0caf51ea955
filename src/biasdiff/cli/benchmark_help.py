"""The part of a command's help that says what each benchmark asks."""

import ast
from importlib.resources import files
from typing import Any

from biasdiff import benchmarks
from biasdiff.cli.flag_values import WithValues

_SEARCHING = ("compare", "explain", "repair")
"""The commands that can run `replay`."""


def _members(preset: str, searches: bool) -> str:
    if preset == "starter-norms":
        return "The benchmark starter alone. As a name to choose, starter is the preset."
    members = benchmarks.PRESETS[preset]
    if searches and benchmarks.REPLIES in members:
        replaced = benchmarks.REPLIES if preset == benchmarks.FIRST_LOOK else ""
        members = (*(name for name in members if name != replaced), benchmarks.REPLAY)
    return ", ".join(members)


def summary_of(name: str) -> str:
    """`Benchmark.summary`. A built-in one is read from its source, since importing it would load pandas and scipy."""
    if name in benchmarks.BENCHMARKS.added:
        return benchmarks.get(name).summary
    if name not in benchmarks.BUILT_IN:
        return "From a plug-in."
    module, _, variable = benchmarks.BUILT_IN[name].replace(".", "/").partition(":")
    source = next(
        file for file in map(files(benchmarks).joinpath, (f"{module}.py", f"{module}/__init__.py")) if file.is_file()
    )
    statements = ast.parse(source.read_bytes()).body
    named = [own for own in statements if isinstance(own, ast.Assign) and ast.unparse(own.targets[0]) == variable]
    keywords = (node for own in named or statements for node in ast.walk(own) if isinstance(node, ast.keyword))
    return next(str(ast.literal_eval(node.value)) for node in keywords if node.arg == "summary")


class WithBenchmarks(WithValues):
    """A command whose help ends with the benchmarks and presets, if it takes them."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        from rich.console import Console
        from rich.panel import Panel
        from rich.table import Table
        from rich.text import Text

        super().format_help(ctx, formatter)
        if not any(parameter.name == "benchmark" for parameter in self.params):
            return
        searches = self.name in _SEARCHING
        offered = [name for name in benchmarks.BENCHMARKS if searches or name != benchmarks.REPLAY]
        described = {"Benchmarks": {name: summary_of(name) for name in offered}}
        if self.name != "match":
            described["Presets"] = {name: _members(name, searches) for name in benchmarks.PRESETS}
        for title, rows in described.items():
            grid = Table.grid(padding=(0, 2))
            for name, text in rows.items():
                grid.add_row(Text(name, "bold cyan"), Text(text))
            Console().print(Panel(grid, title=title, title_align="left", border_style="dim"))
