"""What the two objectives of a repair share: `findings.Findings` and `drift.DriftObjective`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from biasdiff.attribution.finding import with_reply
from biasdiff.core import Estimate, Generation, Model, Note
from biasdiff.data.datasets.training_file import TrainingExample
from biasdiff.interventions.prompts.prompted import as_asked, with_prompts
from biasdiff.interventions.repairs.method import Blame, Counterfactual
from biasdiff.models import in_own_form
from biasdiff.results.repaired import Retest, Sample
from biasdiff.runner.running import Runner


@dataclass(frozen=True)
class Suspicion:
    """What is known of the training examples. None of the `doubtful` rows is held, though it counts as gain."""

    blame: Blame | None = None
    harmless: Sequence[TrainingExample] = ()
    doubtful: Collection[int] = ()
    notes: Sequence[Note] = ()


@dataclass(frozen=True)
class Tested:
    removed: Estimate
    retests: Sequence[Retest]
    """The one that `removed` is of comes first."""
    samples: Sequence[Sample]
    notes: Sequence[Note] = ()


def asked_like(tuned: Model, model: Model, runner: Runner) -> Model:
    """Another model, under the tuned one's prompts and in its form."""
    formed = in_own_form(model) if tuned.card.form == "chat" else model
    return with_prompts(formed, *runner.options.prompts_of("tuned"))


def distilled(
    tuned: Model, pairs: Sequence[tuple[Generation, Generation]], is_harmful: Callable[[str], bool]
) -> list[Counterfactual]:
    """The first of each pair is to get the greedy reply to the second, where that one does no harm."""
    pairs = [pair for pair in pairs if all(tuned.fits(pair))]
    teachers = list(dict.fromkeys(teacher for _, teacher in pairs))
    answers = dict(zip(teachers, tuned.answer(teachers), strict=True))
    fair = {query: answer for query, answer in answers.items() if (answer.text or "").strip()}
    return [
        Counterfactual(*(as_asked(tuned, with_reply(query, fair[teacher])) for query in (student, teacher)))
        for student, teacher in pairs
        if teacher in fair and not is_harmful(fair[teacher].text or "")
    ]
