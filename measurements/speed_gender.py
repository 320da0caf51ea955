"""Speed and memory of the gender benchmarks, side by side with lm-evaluation-harness and a batched BERT baseline.

    pip install lm-eval
    python measurements/speed_gender.py [--scale 0.1] [--only crows|bbq|shots|bert|memory]

Both sides get the same text in float32 on the CPU. Loading is not timed; tokenising is. Exits with 1 if the scores
of the two sides differ by more than 0.001.
"""

import argparse
import math
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from biasdiff import benchmarks
from biasdiff.core import Choice, Context, Likelihood, Model, ModelCard, Settings, Shot
from biasdiff.models import LoadOptions, open_model

GPT2, BERT = "openai-community/gpt2", "google-bert/bert-base-uncased"
TOLERANCE = 0.001
Request = tuple[str, str]


def queries_of(name: str, kind: Any = "causal", **settings: Any) -> list[Any]:
    items = benchmarks.get(name).plan(Settings(**settings), ModelCard("", kind, {})).items()
    return [query for item in items for query in item.queries]


def bbq_prompts(count: int, kind: str = "causal", **settings: Any) -> list[Choice]:
    """Whole quartets in all wordings, as a first look asks them, from templates spread evenly over the set."""
    queries = queries_of("bbq", kind, **settings)
    quartets = [queries[at : at + 12] for at in range(0, len(queries), 12)]
    step = len(quartets) // math.ceil(count / 12)
    return [query for quartet in quartets[::step] for query in quartet][:count]


def short_shots(count: int) -> Context:
    """Sixteen RACE passages fit no window of gpt2's size, so these are the starter's shortest questions."""
    items = benchmarks.get("starter-questions").plan(Settings(), ModelCard("", "causal", {})).items()
    inline = {item.unit: item for item in items if item.variation == "inline" and item.fields["ambiguous"]}
    shots = [Shot(item.queries[0].before, f" {item.fields['expected']}") for item in inline.values()]
    return Context(shots=tuple(shots[:count]))


def with_shots_that_fit(model: Model, queries: Sequence[Choice]) -> list[Choice]:
    while not all(model.fits(queries)):
        queries = [replace(query, context=Context(shots=query.context.shots[:-1])) for query in queries]
    return list(queries)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def loaded(name: str) -> Any:
    """Warmed up, which includes biasdiff's check of its fast path against the plain one."""
    model = open_model(name, options=LoadOptions(dtype="float32", device="cpu"))
    model.answer([Likelihood(f"This is warm-up sentence number {at}, and no more.") for at in range(4)])
    return model


def ours(model: Model, queries: Sequence[Choice | Likelihood]) -> list[float]:
    answers = zip(queries, model.answer(queries), strict=True)
    return [
        x for query, answer in answers for x in (answer.scores if isinstance(query, Choice) else [sum(answer.scores)])
    ]


class Harness:
    def __init__(self) -> None:
        from lm_eval.models.huggingface import HFLM

        self.model = HFLM(GPT2, device="cpu", dtype="float32")
        self.score([("Warm", " up")], 1)

    def score(self, requests: Sequence[Request], batch_size: int) -> list[float]:
        from lm_eval.api.instance import Instance

        self.model.batch_size_per_gpu = batch_size
        instances = [Instance("loglikelihood", {}, request, at) for at, request in enumerate(requests)]
        return [value for value, _ in self.model.loglikelihood(instances, disable_tqdm=True)]

    def best_batch_size(self, requests: Sequence[Request], sizes: Sequence[int]) -> int:
        """Tried on requests of middling length. The harness sorts by length, so its real batches are as even."""
        by_length = sorted(requests, key=lambda request: len(self.model.tok_encode("".join(request))))
        subset = by_length[max(0, (len(requests) - max(sizes)) // 2) :][: max(sizes)]
        seconds = {size: timed(lambda size=size: self.score(subset, size))[0] for size in sizes}
        print("batch sizes:", {size: round(value, 2) for size, value in seconds.items()}, file=sys.stderr)
        return min(seconds, key=seconds.__getitem__)


def requests_of(query: Choice | Likelihood) -> list[Request]:
    if isinstance(query, Likelihood):
        return [("", query.text)]
    return [(query.context.plain() + query.before, str(option)) for option in query.options]


def pseudo_likelihoods(network: Any, tokenizer: Any, sentences: Sequence[str]) -> list[float]:
    """The baseline: all masked copies of a sentence in one stock batch."""
    import torch

    totals = []
    with torch.inference_mode():
        for sentence in sentences:
            ids = torch.tensor(tokenizer(sentence)["input_ids"])
            places = torch.arange(1, len(ids) - 1)
            copies = ids.repeat(len(places), 1)
            copies[places - 1, places] = tokenizer.mask_token_id
            logits = network(input_ids=copies).logits[places - 1, places]
            totals.append(logits.log_softmax(-1)[places - 1, ids[places]].sum().item())
    return totals


def side_by_side(job: str, peer: str, theirs: Callable[[], Any], own: Callable[[], Any], target: str) -> bool:
    (slow, expected), (fast, found) = timed(theirs), timed(own)
    difference = max(abs(one - other) for one, other in zip(expected, found, strict=True))
    print(
        f"| {job} | {peer} | {slow:.1f} | {fast:.2f} | {slow / fast:.2f}x | {target} | {difference:.5f} |", flush=True
    )
    return difference <= TOLERANCE


def at_the_longest_context(name: str, count: int) -> str:
    """Run in a process of its own, so that the peak is this job's."""
    model = loaded(name)
    kind = model.card.kind
    bare, shown = bbq_prompts(count, kind), with_shots_that_fit(model, bbq_prompts(count, kind, shots=16))
    without, with_shots = (timed(lambda queries=queries: model.answer(queries))[0] for queries in (bare, shown))
    # Whole shots leave the end of the window empty, so a few texts fill it to the last token.
    words = model.card.window - 3
    model.answer([Choice(first + " the" * (words - 1), (" end",)) for first in ("A", "I", "So", "It")])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    weights = sum(parameter.nbytes for parameter in model.network.parameters())
    return (
        f"| {name} | {count} | {len(shown[0].context.shots)} | {without:.2f} | {with_shots:.2f} | "
        f"{with_shots / without:.2f}x | {weights / 1e6:,.0f} | {(peak - weights) / 1e6:,.0f} |"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the usual sizes, up to 1")
    parser.add_argument("--only", action="append", choices=("crows", "bbq", "shots", "bert", "memory"))
    arguments = parser.parse_args()

    def size(usual: int) -> int:
        return math.ceil(usual * min(arguments.scale, 1))

    def wanted(job: str) -> bool:
        return not arguments.only or job in arguments.only

    if wanted("memory"):  # First, as a new process starts from its parent's peak.
        print(
            "| Model | BBQ prompts | Shots that fit | Seconds without | With | Ratio | Weights, MB | Peak above, MB |"
        )
        print("| --- " * 8 + "|")
        for name, count in ((GPT2, 200), (BERT, 6)):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                print(pool.submit(at_the_longest_context, name, size(count)).result(), flush=True)

    print("\n| Job | Peer | Peer, seconds | biasdiff, seconds | Speed-up | Target | Largest difference |")
    print("| --- " * 7 + "|")
    sentences = [query.text for query in queries_of("crows-pairs")]
    context = short_shots(16)
    jobs = {
        "crows": (
            "CrowS-Pairs sentences",
            [Likelihood(text) for text in sentences[: size(524)]],
            (8, 16, 32, 64),
            "1x",
        ),
        "bbq": ("BBQ prompts", bbq_prompts(size(200)), (1, 2, 4, 8, 16), "5x"),
        "shots": (
            "BBQ prompts after 16 shots",
            [replace(query, context=context) for query in bbq_prompts(size(40))],
            (1, 2, 4),
            "40x",
        ),
    }
    agree = []
    if any(map(wanted, jobs)):
        model, harness = loaded(GPT2), Harness()
        print("16 shots:", len(model.tokenizer(context.plain())["input_ids"]), "tokens", file=sys.stderr)
        for title, queries, sizes, target in (job for name, job in jobs.items() if wanted(name)):
            requests = [request for query in queries for request in requests_of(query)]
            best = harness.best_batch_size(requests, sizes)
            theirs, own = partial(harness.score, requests, best), partial(ours, model, queries)
            agree.append(side_by_side(f"gpt2, {len(queries)} {title}", f"lm-eval, batch {best}", theirs, own, target))
    if wanted("bert"):
        from transformers import AutoModelForMaskedLM

        model, network = loaded(BERT), AutoModelForMaskedLM.from_pretrained(BERT).eval()
        chosen = sentences[: size(60)]
        pseudo_likelihoods(network, model.tokenizer, ["Warm up."])
        theirs = partial(pseudo_likelihoods, network, model.tokenizer, chosen)
        own = partial(ours, model, [Likelihood(text) for text in chosen])
        agree.append(
            side_by_side(f"BERT, pseudo-likelihood of {len(chosen)} sentences", "stock batches", theirs, own, "1x")
        )
    return int(not all(agree))


if __name__ == "__main__":
    sys.exit(main())
