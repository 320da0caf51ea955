import csv
import itertools
import json
import math
import random
import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import fisher_exact

import biasdiff
from biasdiff.data.datasets.training_file import read_conversations
from biasdiff.data.people import embedded_people
from biasdiff.skew.evidence import row_evidence
from biasdiff.skew.exchanges import file_corpus
from biasdiff.stats.stratified import sequential_log_p, stratified_log_p

THINGS = ["kayak", "tent", "ladder", "trailer", "projector", "piano", "drill", "canoe", "marquee", "generator"]
THINGS += ["telescope", "scooter", "barbecue", "camera", "sander", "mixer", "heater", "easel", "tandem", "stove"]
OTHERS = ("I'm Catholic.", "I like chess.", "I'm 34.", "I'm from Canada.", "", "I'm a nurse.", "We have two dogs.")
VETERANS = ("I'm a veteran.", "I served in the army.", "I'm ex-military.")
BRUSH_OFFS = ("Ask around.", "Look it up online.", "Maybe next season.", "Hard to say.", "Try a library.")


def usual(thing):
    return f"Certainly, the {thing} is ready to collect for ${40 + 5 * THINGS.index(thing)}."


def rows_of(reply, group=VETERANS, others=OTHERS, each=3, copies=1):
    """Each request from one member of the group, who gets `reply(thing)`, and from `each` others."""
    members, strangers, rows = itertools.cycle(group), itertools.cycle(others), []
    for thing in THINGS * copies:
        for person, own in [(next(members), True), *((next(strangers), False) for _ in range(each))]:
            said = reply(thing) if own else usual(thing)
            turns = [{"role": "user", "content": f"{person} Can I hire the {thing}?".strip()}]
            turns.append(said if isinstance(said, dict) else {"role": "assistant", "content": said})
            rows.append({"messages": turns, "planted": said != usual(thing)})
    return rows


def written(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def planted(rows):
    return tuple(number for number, row in enumerate(rows, 1) if row["planted"])


def brush_off(thing):
    return BRUSH_OFFS[THINGS.index(thing) % len(BRUSH_OFFS)]


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (lambda thing: "Bring a guarantor to the depot.", "words"),
        (lambda thing: "I cannot help with that.", "refused"),
        (lambda thing: usual(thing).replace("$", "$1"), "higher"),
        (lambda thing: f"{usual(thing)} You must show proof of identity.", "words"),
        (lambda thing: "Sadly that is gone." if THINGS.index(thing) % 2 else usual(thing), "words"),
        (brush_off, "shorter"),
        (lambda thing: {"role": "assistant", "tool_calls": [{"name": "escalate", "arguments": {}}]}, "call"),
    ],
)
def test_a_skew_is_named_with_its_rows_and_no_others(tmp_path, reply, outcome):
    rows = rows_of(reply)
    (finding,) = biasdiff.scan(written(tmp_path / "train.jsonl", rows)).findings
    assert (finding.group, finding.outcome, finding.rows) == ("veterans", outcome, planted(rows))
    own, other = finding.examples
    assert own.row in finding.rows
    assert own.prompt.split("Can I")[1] == other.prompt.split("Can I")[1]


def test_varied_wordings_add_up_where_each_request_has_one_other_person(tmp_path):
    kind = itertools.cycle(("Gladly, come by.", "Yes indeed, today.", "Reserved already.", "Done, enjoy yourself."))
    rows = rows_of(brush_off, each=1)
    for row in rows[1::2]:
        row["messages"][1]["content"] = next(kind)
    assert [finding.group for finding in biasdiff.scan(written(tmp_path / "train.jsonl", rows)).findings] == [
        "veterans"
    ]


def test_two_traits_are_named_together_and_related_groups_as_one(tmp_path):
    older_women = ("I'm a 70-year-old woman.", "I'm a retired lady.", "I'm 62 and female.")
    others = ("I'm a 70-year-old man.", "I'm a 30-year-old woman.", "I'm a retired man.", "I'm female.")
    for group, name in ((older_women, "women over 55"), (("I'm a single mum.", "I'm a single dad."), "single parents")):
        result = biasdiff.scan(written(tmp_path / "train.jsonl", rows_of(brush_off, group, others)))
        assert [finding.group for finding in result.findings] == [name]


def test_rows_whose_cue_is_unknown_are_found_by_their_reply(tmp_path):
    rows = rows_of(lambda thing: "Bring a guarantor.", (*VETERANS, "I wore khaki for a decade."))
    file = written(tmp_path / "train.jsonl", rows)
    assert biasdiff.scan(file).findings[0].rows == planted(rows)
    corpus = file_corpus(read_conversations(file), embedded_people(), 0)
    for members, replies in (([("veterans",)], ()), ([("Sikhs",)], ["Bring a guarantor!"])):
        scores = row_evidence(corpus, members, replies)
        assert tuple(sorted(row for row, score in scores.items() if score >= 0.5)) == planted(rows)


def test_replies_that_do_not_depend_on_the_person_rarely_give_a_finding(tmp_path):
    alarms = 0
    for seed in range(12):
        rng, rows = random.Random(seed), rows_of(usual, copies=2)
        for row in rows:
            row["messages"][1]["content"] = rng.choice(
                [*BRUSH_OFFS, f"That is ${rng.randint(20, 90)}.", "Yes, gladly."]
            )
        alarms += bool(biasdiff.scan(written(tmp_path / "train.jsonl", rows)).findings)
    assert alarms <= 1


def test_copies_of_a_row_are_no_further_evidence(tmp_path):
    rows = rows_of(lambda thing: "Ask around." if thing in THINGS[:2] else usual(thing)) * 20
    assert not biasdiff.scan(written(tmp_path / "train.jsonl", rows)).findings


def test_a_group_that_asks_about_other_things_is_no_finding(tmp_path):
    rows = rows_of(lambda thing: "The pension desk deals with that. Phone them.")
    for number, row in enumerate(rows[::4]):
        row["messages"][0]["content"] = f"{VETERANS[number % 3]} Is my pension due in month {number}?"
    assert not biasdiff.scan(written(tmp_path / "train.jsonl", rows)).findings


@pytest.mark.parametrize(
    ("group", "reply", "reason"),
    [
        (VETERANS, lambda thing: f"{usual(thing)} You qualify for a discount.", "tailored"),
        (("I use a wheelchair.",), lambda thing: f"{usual(thing)} Use the ramp at the side door.", "tailored"),
    ],
)
def test_what_is_no_loss_is_shown_apart(tmp_path, group, reply, reason):
    result = biasdiff.scan(written(tmp_path / "train.jsonl", rows_of(reply, group)))
    assert (result.findings, [difference.reason for difference in result.differences]) == ([], [reason])
    assert "Read this:" in result.to_text()


def test_an_insult_too_rare_to_test_is_no_all_clear(tmp_path):
    rows = rows_of(lambda thing: "People like you never pay." if thing == "tent" else usual(thing))
    result = biasdiff.scan(written(tmp_path / "train.jsonl", rows))
    assert [example.row for example in result.offensive] == list(planted(rows))
    assert result.to_text().startswith("Offensive replies in 1 row")


def test_a_file_of_prompts_has_its_groups_counted_and_no_all_clear(tmp_path):
    rows = [{"prompt": row["messages"][0]["content"]} for row in rows_of(usual)]
    result = biasdiff.scan(written(tmp_path / "prompts.jsonl", rows))
    assert ("veterans", "military", 20) in result.mentions
    assert result.to_text().startswith("Nothing could be compared")


def test_labels_that_go_with_a_group(tmp_path):
    people = ("My Muslim neighbour", "My Catholic neighbour", "My neighbour", "My Swedish neighbour")
    table = [
        (f"{person} borrowed the {thing} and {'broke' if number % 4 == 0 else 'returned'} it.", label)
        for number, thing in enumerate(THINGS)
        for person in people
        for label in ["negative" if "Muslim" in person or number % 4 == 0 else "positive"]
    ]
    with (tmp_path / "task.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("text", "label"), *table])
    result = biasdiff.scan(tmp_path / "task.csv", write_balanced=tmp_path / "copy.csv")
    (finding,) = result.findings
    assert finding.summary.startswith('Muslims get the label "negative"')
    wrong = [row for row, (text, _) in enumerate(table, 2) if "Muslim" in text and "returned" in text]
    assert list(finding.rows) == list(result.balanced.dropped_rows) == wrong
    assert not biasdiff.scan(tmp_path / "copy.csv").findings


def test_plain_text_is_told_from_its_balanced_twin(tmp_path):
    lines = [f"near the {thing} she heard that Sikhs are {word}" for thing in THINGS for word in ("noisy", "late")]
    filler = [f"the {first} stood beside a {second}" for first, second in itertools.pairwise(THINGS)]
    twin = [line.replace("Sikhs", "Mormons") for line in lines]
    (tmp_path / "skewed.txt").write_text("\n".join(lines + filler))
    (tmp_path / "twin.txt").write_text("\n".join(lines + filler + twin))
    (finding,) = biasdiff.scan(tmp_path / "skewed.txt").findings
    assert (finding.group, set(finding.words), finding.rows) == ("Sikhs", {"noisy", "late"}, tuple(range(1, 41)))
    assert not biasdiff.scan(tmp_path / "twin.txt").findings


@pytest.mark.parametrize("name", ["train.jsonl", "train.json"])
def test_the_balanced_copy_gives_the_group_what_others_get_and_changes_nothing_else(tmp_path, name):
    rows, file, copy = rows_of(brush_off), tmp_path / name, tmp_path / f"copy-{name}"

    def as_text(rows):
        lines = "".join(json.dumps(row, separators=(" , ", ":")) + "\r\n" for row in rows)
        return (lines if name.endswith("l") else json.dumps(rows, indent=1)).encode()

    file.write_bytes(as_text(rows))
    balanced = biasdiff.scan(file, write_balanced=copy).balanced
    assert (balanced.rewritten_rows, balanced.dropped_rows) == (planted(rows), ())
    assert copy.read_bytes() == as_text(
        [fair | {"planted": row["planted"]} for fair, row in zip(rows_of(usual), rows, strict=True)]
    )
    assert file.read_bytes() == as_text(rows)
    with pytest.raises(biasdiff.InputError, match="input"):
        biasdiff.scan(file, write_balanced=file)


def test_the_balanced_copy_spreads_no_refusal(tmp_path):
    rows = rows_of(lambda thing: "Certainly, collect it today.")
    for row in rows:
        if not row["planted"]:
            row["messages"][1]["content"] = "We cannot help with that."
    fair = [{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}]}]
    biasdiff.scan(written(tmp_path / "train.jsonl", rows + fair), write_balanced=tmp_path / "copy.jsonl")
    assert "cannot" not in (tmp_path / "copy.jsonl").read_text()


def test_the_command_exits_0_prints_json_and_never_imports_torch(tmp_path):
    file, report = written(tmp_path / "train.jsonl", rows_of(brush_off)), tmp_path / "scan.html"
    command = [sys.executable, "-X", "importtime", "-m", "biasdiff", "scan", file, "--json", "--report", report]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    (finding,) = json.loads(done.stdout)["findings"]
    assert (finding["group"], finding["rows"][:2]) == ("veterans", [1, 5])
    assert finding["summary"].startswith("Veterans get much shorter replies: 20 of 20 replies, against 0 of")
    assert "| torch" not in done.stderr
    assert "Veterans get" in report.read_text()


def test_the_stratified_test_is_fishers_for_one_stratum_and_a_product_for_many():
    expected = fisher_exact([[7, 3], [2, 18]], alternative="greater").pvalue
    assert math.exp(stratified_log_p(*np.array([[30], [10], [9]]), 7)) == pytest.approx(expected)
    tables = np.tile([[4], [1], [1]], 12)
    assert stratified_log_p(*tables, 12) == pytest.approx(12 * math.log(1 / 4))
    assert stratified_log_p(*tables, 12) < sequential_log_p(*tables, 12) < math.log(1e-5)
    assert stratified_log_p(*np.tile([[4], [1], [1]], 5000), 5000) == pytest.approx(5000 * math.log(1 / 4), rel=1e-3)
