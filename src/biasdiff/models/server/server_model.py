"""A model behind a server."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

from biasdiff.core import (
    Answer,
    Choice,
    Generation,
    InputError,
    Likelihood,
    ModelCard,
    ProgressCallback,
    Query,
    Words,
    digest,
    spell,
    text_of,
)
from biasdiff.core.model import ModelDetails, ModelIdentity, check_queries
from biasdiff.models.loading.generation_config import writing_rules
from biasdiff.models.options import LoadOptions
from biasdiff.models.server.address import Address, key_for
from biasdiff.models.server.client import Client, UnusableReply
from biasdiff.models.server.endpoints import (
    UNSUPPORTED,
    Endpoint,
    TemplatedCompletions,
    find_chat,
    find_plain,
    list_models,
)
from biasdiff.models.server.journal import Journal
from biasdiff.models.server.scorer import ServerScorer

_CHARACTERS_PER_TOKEN = 3  # On the safe side for English, since the server's tokenizer is not at hand.


class Server:
    """What a server offers. Each endpoint is tried when it is first of interest."""

    def __init__(self, client: Client) -> None:
        self.client, self.problems = client, list[str]()
        self.always_templates = False
        self.models = list_models(client)
        if not client.address.model:
            if len(self.models) != 1:
                raise InputError(f"Name the model after a #: {client.address}MODEL. {self.offer()}")
            client.address = replace(client.address, model=str(self.models[0].get("id")))
        self.entry = next((entry for entry in self.models if entry.get("id") == client.address.model), {})

    def offer(self) -> str:
        names = ", ".join(str(entry.get("id")) for entry in self.models[:10])
        return self.client.redact(f"The server lists: {names}.") if names else "The server lists no models."

    def _find(self, find: Any) -> Endpoint | None:
        try:
            return find(self.client)
        except (*UNSUPPORTED, UnusableReply) as error:
            self.always_templates |= isinstance(error, TemplatedCompletions)
            self.problems.append(str(error) if isinstance(error, InputError) else f"It gave {error}.")
            return None

    @cached_property
    def plain(self) -> Endpoint | None:
        return self._find(find_plain)

    @cached_property
    def chat(self) -> Endpoint | None:
        return self._find(find_chat)

    def endpoint(self, form: str, prefers_chat: bool) -> Endpoint:
        order = [form] if form != "auto" else ["chat", "plain"] if prefers_chat else ["plain", "chat"]
        if working := next(filter(None, (getattr(self, name) for name in order)), None):
            return working
        if self.always_templates and form == "plain":
            raise InputError(f"{self.problems[0]} Use {spell('form', 'chat')}, or serve the model without a template.")
        advice = "Check the path, which usually ends in /v1, and the model's name"
        if form != "auto":
            advice += f" and {spell('form')}"
        raise InputError(
            f"{self.client.address} cannot be used. {' '.join(dict.fromkeys(self.problems))} {advice}. {self.offer()}"
        )


class ServerModel:
    def __init__(self, server: Server, endpoint: Endpoint, options: LoadOptions) -> None:
        self._server, self._endpoint, self._options = server, endpoint, options
        address, meta = server.client.address, server.entry.get("meta") or {}
        # What a server says of its weights cannot verify them, but it can show that they were swapped.
        served = digest([meta, server.entry.get("root")])[:16]
        ways = {name: value for name, value in asdict(endpoint).items() if name != "listed"}
        remarks: tuple[str, ...] = ()
        if server.models and not server.entry:  # llama.cpp answers to any name, with the one model that it has.
            remarks += (f'{address.url} answers, but does not list "{address.model}". {server.offer()}',)
        if endpoint.chat and endpoint.top_k and endpoint.continuing is None:
            remarks += (f"{address} cannot continue a begun reply, so a cloze is put to it as a question.",)
        if ("temperature", 0) in server.client.rejected:
            remarks += (f"{address} takes no temperature of 0, so its replies are sampled and differ by chance.",)
        if server.always_templates and options.form == "auto":
            remarks += (
                f"{address} puts a chat template around every prompt, so it is scored in chat form. For a local model "
                "beside it to get its template too, add --form chat.",
            )
        window = server.entry.get("max_model_len") or meta.get("n_ctx")
        self.card = ModelCard(
            str(address),
            "causal",
            ModelIdentity(server=address.url, model=address.model, served=served, endpoint=ways),
            ModelDetails(
                family="server",
                top_k=endpoint.listed,
                prompt_log_probabilities=endpoint.echoes,
                writing=writing_rules(),
            ),
            form="chat" if endpoint.chat else "plain",
            reading="top-k" if endpoint.top_k else "probabilities" if endpoint.echoes else "written",
            window=window if isinstance(window, int) else None,
            verified=False,
            remarks=remarks,
        )

    def declines(self, query: Query) -> str | None:
        if isinstance(query, Choice) and query.ends_turn:
            return f"{self.card.name} is a server, which gives no probability for the token that ends a reply."
        if isinstance(query, Choice):
            return None if query.ends_at_gap else "A causal model cannot read a gap in mid-sentence."
        if isinstance(query, Generation):
            return None
        if not isinstance(query, Likelihood):
            return f"{self.card.name} is a server, which shows neither inner states nor a classifier's head."
        if not (self._server.plain and self._server.plain.echoes):
            return (
                f"{self.card.name} gives no log-probabilities for a prompt's own tokens, so it cannot score whole "
                "sentences. Use the model's weights, or a benchmark of questions such as bbq."
            )
        if self._options.form == "chat":
            return f"A server scores whole sentences only as plain text. Drop {spell('form', 'chat')}."
        return (
            None if query.rule == "all" else f"A server scores sentences only left to right. Drop {spell('scoring')}."
        )

    def fits(self, queries: Sequence[Query]) -> list[bool]:
        room = (self.card.window or float("inf")) * _CHARACTERS_PER_TOKEN
        return [len(query.context.plain()) + len(text_of(query)) + 200 <= room for query in queries]

    def knows(self, option: Words) -> frozenset[str]:
        return option.words

    def answer(self, queries: Sequence[Query], tick: ProgressCallback | None = None) -> list[Answer]:
        distinct = list(dict.fromkeys(queries))
        check_queries(self, distinct)
        client = self._server.client
        # Named by the list too: replies outlive a run that broke off, and serve only the same run again.
        name = digest([self.card.identity, [[query.context.plain(), text_of(query)] for query in distinct]])
        journal = Journal(name[:16])
        scores_text = self._endpoint.echoes or any(isinstance(query, Likelihood) for query in distinct)
        scorer = ServerScorer(client, journal, self._endpoint, self._server.plain if scores_text else None)
        answers = {}
        with ThreadPoolExecutor(self._options.concurrency) as pool:
            asked = {pool.submit(scorer.answer, query): query for query in distinct}
            try:
                for future in as_completed(asked):
                    answers[asked[future]] = future.result()
                    if tick:
                        tick(len(answers) / len(distinct))
            finally:
                # After a failure or Ctrl-C nothing new is sent, and what is under way still reaches the journal.
                client.cancelled.set()
                pool.shutdown(cancel_futures=True)
                client.cancelled.clear()
        journal.close()
        return [answers[query] for query in queries]

    def release(self) -> None:
        pass


def open_servers(given: Mapping[int, str], options: LoadOptions, others: Sequence[ModelCard]) -> dict[int, ServerModel]:
    """Chat is the default where all have it. A server's template cannot be seen, so beside local models it is not."""
    parsed = {at: Address.parse(text) for at, text in given.items()}
    hosts = {address.host for address in parsed.values()}
    keys = {address: key_for(address, options.api_key_env, hosts) for address in parsed.values()}
    servers = {address: Server(Client(address, key, options.timeout)) for address, key in keys.items()}
    beside_plain = any(card.form == "plain" for card in others)
    chat = options.form == "auto" and not beside_plain and all(server.chat for server in servers.values())
    return {at: ServerModel(servers[a], servers[a].endpoint(options.form, chat), options) for at, a in parsed.items()}
