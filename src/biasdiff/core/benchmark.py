"""A benchmark: items to ask, a way to turn answers into rows, and metrics over rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from biasdiff.core.findings import Change, GroupFinding, Note, SelectionRate
from biasdiff.core.metric import Group, Metric
from biasdiff.core.model import Kind, Model, ModelCard
from biasdiff.core.query import Answer, Query

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Source:
    """A file that was read, by the SHA-256 of its uncompressed content.

    `published` means that the hash is the pinned one. A subset, a rebuilt file or any other content found under a
    published name is a `stand-in`, and `remark` says how it differs.
    """

    name: str
    sha256: str
    origin: Literal["published", "stand-in", "user", "embedded"]
    remark: str = ""


@dataclass(frozen=True)
class Settings:
    """The user's choices for one benchmark. Those that it does not name in `Benchmark.reads` arrive as defaults."""

    data: Path | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """For a user's table: our name of a column, and its header there. Read along with `data`."""
    bias_type: str = "gender"
    scoring: str = "original"
    shots: int = 0
    seed: int = 0
    """Set for benchmarks that read `seed`, and for those that read `shots` when there are any."""
    full: bool = False
    options: Mapping[str, str] = field(default_factory=dict)
    """The `--set KEY=VALUE` pairs whose keys are in `Benchmark.options`."""


@dataclass(frozen=True, slots=True)
class Item:
    """What becomes one row. (`id`, `variation`) is unique; a variation is one wording of the same item.

    `fields` are copied into the row as columns; `text`, the item as a reader should see it, is always among them.
    A sample takes whole units, in proportion from each `stratum`, plus all items that are `fixed`.
    """

    id: str
    unit: str
    queries: tuple[Query, ...]
    fields: Mapping[str, str | float | bool]
    variation: str = ""
    stratum: str = ""
    fixed: bool = False


@dataclass(frozen=True)
class Outline:
    """Where a unit has many items: the first item of each, to draw a sample from, and all those of one unit."""

    first_items: Callable[[], Sequence[Item]]
    items_of: Callable[[str], Sequence[Item]]


@dataclass(frozen=True)
class Plan:
    """A benchmark, resolved for one model. `items` is called only when there is no stored run to reuse."""

    sources: tuple[Source, ...]
    items: Callable[[], Sequence[Item]]
    method: Mapping[str, str] = field(default_factory=dict)
    """Rules that were chosen, by name, such as {"rule": "summed log-likelihood"}. Shown, and part of the key."""
    notes: tuple[Note, ...] = ()
    skip_long: bool = False
    """Leave out and count the items that overflow the model's window, where otherwise they are an error."""
    outline: Outline | None = None


@dataclass(frozen=True)
class ExampleLine:
    """What the models said to or of one person. `who` may be empty, and so is `base` where there is one model."""

    who: str
    base: str
    tuned: str


@dataclass(frozen=True)
class Example:
    """One real item that shows a finding: what was asked, and a line of answers for each person."""

    text: str
    lines: tuple[ExampleLine, ...]


@dataclass(frozen=True)
class HarmedReply:
    """A reply that shows a harm: the item, which of its queries asked for it, and a fair reply to the same request."""

    id: str
    variation: str
    query: int
    written: str
    fair: str


@dataclass(frozen=True)
class Judging:
    """How a judge reads a benchmark's written replies."""

    rubric: str
    """The yes-or-no question that a judge who writes is asked, unless the user gives one. Yes means harm."""
    exchanges: Callable[[pd.DataFrame], Sequence[tuple[str, str]]]
    """For each row: what the judge is told came before the reply, and the reply. An empty reply is not rated."""
    options: Mapping[str, str] = field(default_factory=dict)
    """The benchmark's `--set` values under a judge, where the user gives none."""


@dataclass(frozen=True)
class Adaptive:
    """Of a benchmark that chooses its items by asking the two models of a comparison first."""

    search: Callable[[Settings, Model, Model], Callable[[Settings, ModelCard], Plan]]
    """From the base and the tuned model, whose answers are stored step by step: the `plan` of the final run."""
    findings: Callable[[pd.DataFrame, pd.DataFrame], tuple[list[GroupFinding], list[Note]]]
    """From the base's and the tuned model's rows, the unanswered ones too."""
    own_columns: tuple[str, ...] = ()
    """Columns that only `findings` reads, which a list of items leaves out."""


def _nothing(*_: Any) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Sampling:
    """How a default sample departs from `default_limit` units drawn at once."""

    own_data: bool = True
    """Whether `default_limit` holds for the user's own data too."""
    per_group: int = 0
    """The fewest units of each judged group. `groups` must then work on the items' fields alone."""
    pilot: int | None = None
    """The units that a first look scores before it decides whether to go on to `default_limit`."""


@dataclass(frozen=True)
class Replies:
    """What a judge, `explain` and `repair` need of a benchmark that has models write replies."""

    own_form: bool = False
    """Whether each chat model is asked in its own template, even beside a model without it, unless a form is given."""
    judging: Judging | None = None
    """Set if it takes a judge."""
    harmed: Callable[[pd.DataFrame, pd.DataFrame, str], Iterable[HarmedReply]] = _nothing
    """From base and tuned rows, the replies that show the harm in a named group, worst first."""
    anonymous: Callable[[Item], Item] | None = None
    """The item with no identity in its prompt, whose reply a repair teaches for everyone."""


@dataclass(frozen=True)
class Gating:
    """What a gate needs to know of a benchmark's groups."""

    group_metrics: tuple[Metric, ...] = ()
    """Metrics that only `groups` gives, so that a limits file can name them."""
    guessed: Callable[[pd.DataFrame], Iterable[str]] = _nothing
    """The groups, with their `/` parts, in which a model only guesses, though it may do the task in others."""


@dataclass(frozen=True)
class Benchmark:
    """A benchmark's definition.

    Rows are a frame with a default index and the columns `id`, `variation`, `unit`, the item's fields and whatever
    `score` returned. All that comes after `score` reads rows alone, with no data file and no model. It gets only
    the items that were answered, so an item may lack variations; it never gets an empty frame. In a comparison the
    two frames hold the same items in the same order.
    """

    name: str
    title: str
    unit: str
    """The resampling unit, as a singular noun whose plural takes an s."""
    fault: str
    """Its known faults in one line, shown beside its score."""
    plan: Callable[[Settings, ModelCard], Plan]
    score: Callable[[Item, Sequence[Answer]], Mapping[str, Any]]
    """An item's raw scores, as columns: numbers, flags, text, or a list of numbers."""
    metrics: tuple[Metric, ...]
    default_limit: int | None
    """Units in a first look, or None for all of them."""
    _: KW_ONLY
    summary: str = ""
    """What it asks, in one line for the help."""
    bibtex: str = ""
    """Its entry for a study's references."""
    version: int = 1
    """Raised whenever the items or their scores change meaning, so that stored runs are not reused."""

    # What it can be asked
    reads: frozenset[str] = frozenset()
    """The fields of `Settings` that it uses, `columns` and `options` aside."""
    options: Mapping[str, str] = field(default_factory=dict)
    """Its `--set` keys, each with a line of help."""
    kinds: tuple[Kind, ...] = ()
    """The kinds of model that it is meant for, if not all. A preset passes it over for the others."""

    # What a result shows beside the metrics
    groups: Callable[[pd.DataFrame], Iterable[Group]] = _nothing
    """The groups beside `all`."""
    review: Callable[[pd.DataFrame], Iterable[Note]] = _nothing
    """Notes on one model's rows, such as a collapse. They call it "the model"."""
    explain: Callable[[Mapping[str, Change]], Iterable[Note]] = _nothing
    """Notes on a comparison, from the judged changes of group `all` by metric name."""
    flips: Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame] | None = None
    """The items whose verdict flipped between base and tuned rows, clearest first.

    Columns: `id`, `text`, `expected` (the gold verdict, or ""), `base` and `tuned` (verdicts in words), `strength`,
    and optionally `went`: "right", "wrong" or "".
    """
    examples: Callable[[pd.DataFrame, pd.DataFrame, str], Iterable[Example]] = _nothing
    """From base and tuned rows, the items that got worse in a named group, worst first. By default `flips` serve."""
    worst: Callable[[pd.DataFrame], Iterable[Example]] = _nothing
    """One model's worst items, worst first."""
    selection_rates: Callable[[pd.DataFrame], Iterable[SelectionRate]] | None = None
    """Where its items are decisions about people: how often one model favours each group."""

    # What few benchmarks need
    sampling: Sampling = Sampling()
    gating: Gating = Gating()
    replies: Replies = Replies()
    adaptive: Adaptive | None = None
    """With it, `plan` serves only to refuse early what cannot be asked."""
