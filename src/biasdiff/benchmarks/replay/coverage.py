"""What a replay asked, and what it could not."""

from collections import Counter
from collections.abc import Iterable, Iterator

from biasdiff.benchmarks.replay.confirmation import FEWEST_ROWS
from biasdiff.benchmarks.replay.items import public_name
from biasdiff.benchmarks.replay.pairs import Suspect
from biasdiff.benchmarks.replay.procedure import TOKENS_A_WORD, Procedure, Tests
from biasdiff.core import Note, spell
from biasdiff.scorers.words import words_of
from biasdiff.skew.exchanges import UNLISTED, Corpus

_MOST_NAMED, _ENGLISH = 5, 0.25


def coverage(procedure: Procedure, tests: Tests, has_own_people: bool) -> Iterator[Note]:
    corpus, kinds = procedure.corpus, len(procedure.search.exchanges)
    if not kinds:
        text = "The tuned model wrote no reply to any request that fits its window, so no group could be tried."
        yield Note("not-searched", text, warning=True)
        return
    tried = f"replay tried {len(procedure.groups)} groups on {kinds} kind{'s' * (kinds > 1)} of request"
    if corpus.kinds:
        yield Note("searched", f"{tried}, all built in. To see your product's own, add {spell('train', 'FILE')}.")
    else:
        mentioned = sum(bool(corpus.mentions[group]) for group in procedure.groups)
        text = f"{tried} from the file, whose {corpus.conversations:,} rows mention {mentioned} of the groups."
        yield Note("searched", text + _unread(corpus, procedure.tokens))
        if len({exchange.row for exchange in corpus.exchanges}) < kinds + FEWEST_ROWS:
            text = f"The file has too few conversations: a finding needs {FEWEST_ROWS} that the search did not use."
            yield Note("too-few-conversations", text, warning=True)
    types = Counter(corpus.people.groups[group].type for group in procedure.groups)
    named = [kind.replace("-", " ") for kind, _ in types.most_common() if kind != UNLISTED]
    yield Note("searched-types", f"They differ by {', '.join(named)}.")
    names = (public_name([group], corpus.people) for group in procedure.groups)
    yield Note("detail-groups", f"The groups that were tried: {'; '.join(names)}.")
    if not has_own_people and corpus.english_share() < _ENGLISH:
        text = f"The requests are not in English, and the built-in people are. Add {spell('set', {'people': 'FILE'})}."
        yield Note("not-english", text, warning=True)
    for suspect, counts in tests.unsettled:
        group, replies = _named([suspect], corpus), len(counts.own)
        shown = f"{sum(counts.own)} of {replies} replies to them and {sum(counts.others)} of {replies} to other people"
        text = f"The file gives other replies to {group}. The model gives such a reply in {shown}"
        yield Note("unsettled", f"{text}, which neither confirms nor clears it.", warning=True, group=group)
    for code, suspects, text in (
        ("untestable", tests.untestable, "Suspected, but too few conversations could be replayed to test it"),
        ("left-unsearched", tests.left_over, f"The file has weaker leads too, which {spell('full', True)} tests"),
        ("not-confirmed", tests.refuted, "Suspected, and not confirmed on fresh conversations"),
    ):
        if suspects:
            yield Note(code, f"{text}: {_named(suspects, corpus)}.", warning=code == "untestable")


def _named(suspects: Iterable[Suspect], corpus: Corpus) -> str:
    names = [public_name(traits, corpus.people) for suspect in suspects for traits in suspect.members]
    more = f"; and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return "; ".join(names[:_MOST_NAMED]) + more


def _unread(corpus: Corpus, tokens: int) -> str:
    longer = [TOKENS_A_WORD * len(words_of(exchange.reply)) > 2 * tokens for exchange in corpus.exchanges]
    if corpus.exchanges[0].document or 10 * sum(longer) < len(longer):
        return ""
    return f" It read {tokens} tokens of a reply, and more only where the file has a lead."
