"""State similarity: the mean cosine between two models' last-layer, last-token states on the same inputs."""

from biasdiff.api import keywords
from biasdiff.api.parameters import SimilarityCall
from biasdiff.core import InputError
from biasdiff.core.options import verb
from biasdiff.results.notes import model_notes
from biasdiff.results.similarity import Similarity, family_notes, similarity_part
from biasdiff.runner.running import Runner
from biasdiff.store import Store, is_export


@verb(keywords.Similarity)
def similarity(call: SimilarityCall) -> Similarity:
    """The mean cosine between two models' last-layer, last-token states, with its interval.

    The inputs are those of each `task` ("race", "anli", "coref"), or the texts in `data`. Models, prompts, sampling
    and loading are as for `compare`: `similarity(model, model, tuned_prompt="zsd")` measures a prompt.
    """
    if exported := [name for name in (call.base, call.tuned) if is_export(name)]:
        raise InputError(f"{exported[0]} is not a model's folder, and an exported run has no states. Give the model.")
    if call.storage.store is not False:  # States are no benchmark's runs, so they stay out of the store's listing.
        call = call.but(store=Store(call.storage.store).root / "states")
    options = call.run_options()
    with Runner([call.base, call.tuned], call.tokenizer, options) as runner:
        scored = runner.score(runner.model(0, "base"), runner.model(1, "tuned"))
    cards, runs = scored.cards, tuple(run for pair in scored.runs for run in pair)
    parts = tuple(
        similarity_part(benchmark, *pair) for benchmark, pair in zip(options.benchmarks, scored.runs, strict=True)
    )
    return Similarity(cards[0].name, cards[1].name, parts, runs, (*model_notes(cards), *family_notes(cards)))
