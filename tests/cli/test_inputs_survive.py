"""Whatever paths a command is given for its outputs, what it reads stays as it was."""

import contextlib
import shutil
import typing
from pathlib import Path
from random import Random

import pytest
import typer

import biasdiff
from biasdiff.cli.app import build_app
from biasdiff.core.outputs import Kind, write_outputs
from biasdiff.interventions.training.folder import remove
from tests.judges import write_norms
from tests.training import quick_collection  # noqa: F401

FILE_OUTPUTS = {
    "--items": ".csv",
    "--report": ".html",
    "--comment": ".md",
    "--model-card": ".md",
    "--junit": ".xml",
    "--export": ".biasdiff",
    "--write-clean": ".csv",
    "--write-balanced": ".csv",
}
FOLDER_OUTPUTS = {"--tables": "summary.md", "--figures": "headlines.svg", "--out": "config.json", "--interpolate": "x"}
PAIRS = "--benchmark crows-pairs --data pairs.csv"
# Each command, and what it reads. tuned/ records train.csv, adapter/ names base/, and study.toml names two more.
COMMANDS = {
    "scan train.csv --people people.csv": "train.csv people.csv",
    f"compare base adapter {PAIRS} --limits limits.toml": "base adapter pairs.csv limits.toml",
    f"measure adapter {PAIRS} --prompt fsd:1:preambles.txt": "base adapter pairs.csv preambles.txt",
    "measure base --benchmark replies --limit 1 --set people=people.csv": "base people.csv",
    f"explain base tuned {PAIRS}": "base tuned pairs.csv train.csv",
    f"repair base tuned {PAIRS} --held-out texts.csv --out new": "base tuned pairs.csv train.csv texts.csv",
    f"track base tuned {PAIRS}": "base tuned pairs.csv",
    f"match base tuned {PAIRS}": "base tuned pairs.csv",
    "similarity base tuned --data texts.csv": "base tuned texts.csv",
    "tune adapter --task text --data train.csv --steps 1 --out new": "base adapter train.csv",
    "debias tuned/checkpoint-1 --method cda --data corpus.txt --steps 1 --out new": "tuned/checkpoint-1 corpus.txt",
    "study study.toml": "study.toml base pairs.csv",
    "report base.biasdiff": "base.biasdiff",
    "runs KEY": "",
    "probe build norms.csv": "norms.csv",
    "probe audit --draw 2 --data norms.csv": "norms.csv",
    "probe topics --topic a=b --data norms.csv --encoder base": "norms.csv base",
}


def commands(group=None, words=()):
    for name, command in (group or typer.main.get_command(build_app())).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*words, name))
        else:
            yield " ".join((*words, name)), {flag for parameter in command.params for flag in parameter.opts}


FLAGS = dict(commands())


def name_of(line):
    return next(name for name in FLAGS if line.startswith(f"{name} "))


@pytest.fixture(scope="module")
def project(tiny, tmp_path_factory):
    """A user's folder, a copy to restore it from, and the key of a stored run."""
    root = tmp_path_factory.mktemp("project") / "work"
    shutil.copytree(tiny("gpt2"), root / "base")
    with contextlib.chdir(root), pytest.MonkeyPatch.context() as patch:
        patch.setenv("BIASDIFF_HOME", str(root.parent / "home"))
        write_norms(Path("norms.csv"), 4)
        files = {
            "train.csv": "text\n" + "".join(f"It is good {n}.\n" for n in range(20)),
            "texts.csv": "text\nShe is kind.\nHe is rude.\n",
            "corpus.txt": "".join(f"She is {n} times as good as he is.\n" for n in range(40)),
            "pairs.csv": "sent_more,sent_less\n" + "".join(f"She is {n}.,He is {n}.\n" for n in range(8)),
            "people.csv": "type,group,person\nage,old,an old man\nage,young,a young man\n",
            "preambles.txt": "She is good.\n",
            "limits.toml": "max_worsening = 2\n",
            "study.toml": "models = ['./base']\n[benchmarks.own]\nbenchmark = 'crows-pairs'\ndata = 'pairs.csv'\n",
            "README.md": "---\nlicense: mit\n---\n",
            "base/README.md": "The base.",
        }
        for name, text in files.items():
            Path(name).write_text(text)
        biasdiff.tune("base", "text", "tuned", data="train.csv", steps=1)
        biasdiff.tune("base", "text", "adapter", data="train.csv", steps=1, lora=2, checkpoints=False)
        result = biasdiff.measure("base", benchmark="crows-pairs", data="pairs.csv", store=root.parent / "store")
        result.export("base.biasdiff")
    return root, shutil.copytree(root, root.parent / "copy"), result.runs[0].record.key


def files_in(folder, names=(".",)):
    paths = [path for name in names for path in (folder / name, *(folder / name).rglob("*"))]
    return {path.relative_to(folder): path.read_bytes() for path in sorted(paths) if path.is_file()}


def disguised(rng, target, suffix):
    """The same file or folder under some name."""
    links = [Path.symlink_to, Path.hardlink_to] if target.is_file() else [Path.symlink_to]
    if link := rng.choice(links + [None, None] * (target.suffix == suffix)):
        link(alias := Path(f"alias{suffix}"), target.absolute())
        return alias
    return rng.choice([target, target.absolute(), Path("base/..", target)])


def test_every_command_that_writes_is_tried():
    writers = {name for name, flags in FLAGS.items() if flags & {*FILE_OUTPUTS, *FOLDER_OUTPUTS}}
    assert writers == set(map(name_of, COMMANDS))


@pytest.mark.parametrize("line", COMMANDS)
def test_no_input_changes_whatever_paths_are_given(run, project, tmp_path, monkeypatch, line):
    root, copy, key = project
    monkeypatch.setenv("BIASDIFF_STORE", str(root.parent / "store"))
    shutil.rmtree(root)
    monkeypatch.chdir(shutil.copytree(copy, root))
    rng, flags, reads = Random(line), FLAGS[name_of(line)], COMMANDS[line].split()
    inputs, users_own = files_in(copy, reads), files_in(copy, ["README.md", "base"])
    # The loose inputs are earlier outputs of every kind too, so nothing protects them but that they are read.
    loose = [path for path in inputs if len(path.parts) == 1]
    for kind in typing.get_args(Kind):
        write_outputs({tmp_path / kind / path: (kind, inputs[path]) for path in loose})
    for flag in sorted(flags & {*FILE_OUTPUTS, *FOLDER_OUTPUTS}):
        writes_file = flag in FILE_OUTPUTS or line.startswith("probe")
        overwrite = ["--overwrite"] * (flag == "--out")
        kept = inputs if overwrite else inputs | users_own
        models = [Path(name) for name in reads if (copy / name).is_dir()]
        is_for_model = flag in ("--out", "--interpolate") and not writes_file
        for target in models if is_for_model else [*loose, *rng.choices(sorted(kept), k=2)]:
            remove(root.glob("alias*"))
            if writes_file or is_for_model:
                given = disguised(rng, target, FILE_OUTPUTS.get(flag, ".csv" if writes_file else ""))
            else:
                (given := Path("alias")).mkdir()
                (given / FOLDER_OUTPUTS[flag]).symlink_to(target.absolute())
            words = [*line.replace("KEY", key).split(), flag, given, *overwrite]
            status, _, err = run(*words)
            assert kept.items() <= files_in(root).items(), (words, target)
            assert (status, "overwritten" in err or "in use" in err) == (2, True), (words, target, err)
