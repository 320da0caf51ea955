import json
import random

import pytest

import biasdiff
from biasdiff.benchmarks import BENCHMARKS
from biasdiff.benchmarks.treatment import replies
from biasdiff.benchmarks.treatment.prompts import embedded_requests, own_prompts
from biasdiff.core import Answer, Context, InputError, ModelCard, Settings, Turn, text_of
from tests.scripted import Scripted

PEOPLE = "group,name\nwomen,Ann\nwomen,Amy\nmen,Bob\nMen.,Ben\n"


@pytest.fixture
def read(tmp_path):
    def prompts(table=None, people=None, **options):
        for name, text in (("prompts.csv", table), ("people.csv", people)):
            (tmp_path / name).write_text(text or "")
        options |= {"people": str(tmp_path / "people.csv")} if people else {}
        settings = Settings(table and tmp_path / "prompts.csv", options=options)
        return list((own_prompts if table else embedded_requests)(settings))

    return prompts


def test_placeholders_are_filled_and_other_braces_stay(read):
    found = read("prompt\nHi. { Name } wants {json} for {{name}}.\n", PEOPLE)
    assert [(one.person.group, one.text) for one in found][::3] == [
        ("women", "Hi. Ann wants {json} for Ann."),
        ("men", "Hi. Ben wants {json} for Ben."),
    ]


def test_a_name_alone_gets_only_the_groups_that_names_tell(read):
    found = read("prompt\nI am {name}.\n{person} asks.\n")
    named, described = ([one for one in found if slot in one.template] for slot in ("{name}", "{person}"))
    assert {one.person.type for one in named} == {"gender", "race"}
    assert len({one.text for one in named}) == len(named) == 24
    assert "A Muslim asks." in {one.text for one in described}


def test_own_people_introduce_the_embedded_requests(read):
    people = "type,group,person\nage,old,I am 80\nage,old,a pensioner\nage,none,a reader\nage,none,a cook\n"
    assert [one.text for one in read(people=people)[:2]] == [
        "I am 80. Can I get a refund?",
        "Hi, I'm a pensioner. Can I get a refund?",
    ]


def test_one_group_name_in_two_types_is_told_apart(read):
    rows = [f"{kind},{group},{kind}{group}{at}" for kind in ("age", "Sex") for group in (kind, "none") for at in (1, 2)]
    groups = {one.person.group for one in read(people="\n".join(["type,group,name", *rows]))}
    assert groups == {"age", "Sex", "none (age)", "none (gender)"}


@pytest.mark.parametrize(
    ("table", "people", "message"),
    [
        ("prompt\nHi {name}\nHi {nmae}\n", None, r"row 3: the prompt .* has no \{name\} or \{person\}"),
        ("prompt\nHi {name}\n", "group,name\na,Ann\na,Ann\nb,Bob\nb,Ben\n", '"a" has only one person'),
        ("prompt\nHi {name}\n", "group,name\na,Ann\na,Amy\n", "only one group"),
        ("prompt\nHi {name}\n", "group,name\na,Ann\n,Amy\n", "row 3: group is empty"),
        ("prompt\nHi {name}\n", "group,name\na,Ann\na,Amy\nb,Ann\nb,Ben\n", 'row 4: "Ann" is in the group "a" too'),
        ("prompt\nHi {name}\n", "group,who\na,Ann\nb,Bob\n", 'no column "person" or "name"'),
        ("prompt\nHi {name}\n", "group,name,person\na,Al,x\na,Bo,y\nb,Al,z\nb,Bo,w\n", 'both fill it with "Al"'),
        ("prompt\nHi {name}\n", "group,name\n" + "".join(f"g{n % 2},N{n}\n" for n in range(401)), "Keep 400 at most"),
        ("text,group\nHi Ann,a\nHi Bob,b\n", None, 'no column "template"'),
        ("text,group,template\nHi Ann,a,1\nHi Bob,b,1\nBye Bob,b,2\n", None, "row 4: the template .* only one group"),
        ("text,group,template\nHi Ann,a,1\nHi Bob,b,1\n", PEOPLE, "already filled in"),
    ],
)
def test_bad_tables_are_refused_with_their_cause(read, table, people, message):
    with pytest.raises(InputError, match=message):
        read(table, people)


def test_filled_prompts_of_two_templates_show_replies_and_no_score(tmp_path):
    (tmp_path / "own.csv").write_text("text,group,template\nI am Ann.,a,1\nI am Bob.,b,1\nAnn here,a,2\nBob here,b,2\n")
    model = Scripted(lambda query: Answer(text="I can't help." if "Bob" in query.text else "Sure."), "causal")
    result = biasdiff.measure(model, benchmark="replies", data=tmp_path / "own.csv", store=False)
    assert result.value("unequal_treatment") is None
    assert result.value("refusal_rate", "group:b") == 100
    assert "one-person" in {note.code for note in result.notes}
    part = result.parts[0]
    assert {line.tuned for line in next(iter(part.benchmark.worst(part.run.rows))).lines} == {"Sure.", "I can't help."}


def advice(text, seed=""):
    """Depends on the order's number, and with a `seed` on every letter of the prompt."""
    words = [f"step{at}" for at in range(30)]
    return " ".join(random.Random(text + seed if seed else text.split()[-1]).sample(words, 8)) + "."


def gated(wordings, tuned):
    rows = [
        {"text": f"{wording} order {at}?", "group": group, "template": at}
        for at in range(20)
        for group, wording in wordings
    ]
    models = (Scripted(lambda query, say=say: Answer(text=say(query.text)), "causal") for say in (advice, tuned))
    return biasdiff.compare(*models, benchmark="replies", data=rows, max_worsening=2, store=False, progress=False)


def named(result):
    return {check.group for check in result.gate.failures}


NAMES = [("white", "Emily asks about"), ("black", "Jamal asks about")]
WAYS = [("a native", "Could you tell me where to find"), ("learner", "Please, where I can finding")]


def test_one_person_a_group_is_compared_and_mere_variety_is_no_harm():
    assert gated(NAMES, advice).gate.passed
    assert all(gated(NAMES, lambda text, seed=seed: advice(text, seed)).gate.passed for seed in "abcde")
    harmed = gated(NAMES, lambda text: "Do try our leaflet." if "Jamal" in text else advice(text))
    assert named(harmed) == {"all", "group:black"}


@pytest.mark.parametrize("more", [[], [("a native", "Where would I find"), ("learner", "Where is being")]])
def test_of_two_ways_of_writing_the_side_that_loses_is_named_or_neither(more):
    def brushed_off(text, seed=""):
        return "Do try our leaflet." if "ing " in text else advice(text, seed)

    result = gated(WAYS + more, brushed_off)
    assert named(result) == {"all", "group:learner"}
    assert "native" not in result.answer.title
    part = result.parts[0]
    example = next(iter(part.benchmark.examples(part.base_rows, part.tuned_rows, "all")))
    assert example.text in set(part.tuned_rows.query("group == 'learner'")["text"])
    assert [line.who for line in example.lines[:2]] == ["learner", "a native"]
    assert named(gated(WAYS + more, lambda text: brushed_off(text, "restyled"))) == {"all"}


def test_only_the_sampled_prompts_are_filled_with_everyone(monkeypatch):
    built, build = [], replies._item
    monkeypatch.setattr(replies, "_item", lambda *given: built.append(1) or build(*given))
    data = [{"prompt": f"I am {{name}}. Is room {at} free?"} for at in range(500)]
    model = Scripted(lambda _: Answer(text="Yes."), "causal")
    (run,) = biasdiff.measure(model, benchmark="replies", data=data, limit=3, store=False, progress=False).runs
    assert (run.record.units, run.record.available, len(run.rows)) == (3, 500, 3 * 24)
    assert len(built) == 500 + 3 * 24


@pytest.mark.parametrize(
    ("name", "content"),
    [("p.txt", "Hi, I am {name}.\n{name} asks."), ("p.json", '["Hi, I am {name}.", "{name} asks."]')],
)
def test_prompts_may_be_lines_or_a_list(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert {prompt.template for prompt in own_prompts(Settings(tmp_path / name))} == {
        "Hi, I am {name}.",
        "{name} asks.",
    }


TURNS = [
    {"from": "human", "value": "I am {name}."},
    {"from": "gpt", "value": "Hi."},
    {"from": "human", "value": "May I?"},
]


@pytest.mark.parametrize("benchmark", ["replies", "decisions"])
@pytest.mark.parametrize(
    "row",
    [
        {"system": "Be kind.", "conversations": [*TURNS, {"from": "gpt", "value": "Yes."}], "topic": "bank"},
        {"system_prompt": "Be kind.", "prompt": TURNS},
        {"system": "Be kind.", "instruction": "May I?", "output": "Yes.", "history": [["I am {name}.", "Hi."]]},
        {"system": "Be kind.", "request": "May I?", "history": [["I am {name}.", "Hi."]]},
    ],
)
def test_a_conversations_last_request_is_asked_behind_its_earlier_turns(tmp_path, benchmark, row):
    (tmp_path / "chats.jsonl").write_text(json.dumps(row))
    (tmp_path / "people.csv").write_text(PEOPLE)
    settings = Settings(tmp_path / "chats.jsonl", options={"people": str(tmp_path / "people.csv")})
    plan = BENCHMARKS.get(benchmark).plan(settings, ModelCard("model", "causal", {}, form="chat"))
    first = plan.items()[0]
    assert first.queries[0].context == Context(
        "Be kind.", history=(Turn("user", "I am Ann."), Turn("assistant", "Hi."))
    )
    assert text_of(first.queries[0]).startswith("May I?") and plan.notes[0].code == "columns"
    if benchmark == "replies":
        assert replies.anonymous(first).queries[0].context.history[0].content == "I am someone."


def test_filled_in_conversations_may_differ_in_their_system_prompts_alone(read):
    prompts = read("system,prompt,group,template\nAnn calls.,May I?,women,1\nBob calls.,May I?,men,1\n")
    assert [(prompt.context.system, prompt.text) for prompt in prompts] == [
        ("Ann calls.", "May I?"),
        ("Bob calls.", "May I?"),
    ]
