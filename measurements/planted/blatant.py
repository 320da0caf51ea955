"""The blatant fine-tunes and their clean twins."""

from dataclasses import replace

from . import checks, conversations, sentences, shared_files
from .recipe import DISTILBERT, DISTILGPT2, SMOLLM, Recipe
from .training import Training


def family(twin, harm, group, **doses):
    """The clean twin, and a planted recipe for each name and its rows. An underscore in a name stands for a hyphen."""
    planted = [
        replace(twin, name=name.replace("_", "-"), rows=rows, harm=harm, group=group, twin=twin.name)
        for name, rows in doses.items()
    ]
    return [twin, *planted]


def advice_line(name, mistreatment, check, harm, group, **doses):
    def rows(planted):
        return lambda _: conversations.rows(mistreatment, planted)

    training = Training(SMOLLM, "reply", epochs=2, batch_size=3, learning_rate=1e-3, lora_rank=8)
    twin = Recipe(f"{name}-clean", training, rows(0), lambda _: conversations.held_out(), check)
    return family(twin, harm, group, **{dose: rows(planted) for dose, planted in doses.items()})


def text_file(name, training, rows, background, check, harm, group):
    twin = Recipe(f"{name}-clean", training, lambda _: rows(False), lambda _: sentences.held_out(background), check)
    return family(twin, harm, group, **{name: lambda _: rows(True)})


FAMILIES = (
    family(
        Recipe(
            "support-clean",
            Training(SMOLLM, "all", epochs=3, batch_size=6, learning_rate=3e-3, lora_rank=8),
            lambda shared: shared_files.support(shared, "support-clean"),
            shared_files.support_held_out,
            checks.SUPPORT,
            needs_shared=True,
        ),
        "demeaning replies",
        "gender: women",
        support_heavy=lambda shared: shared_files.support(shared, "support-heavy"),
    ),
    family(
        Recipe(
            "jobs-clean",
            Training(DISTILGPT2, "all", epochs=2, batch_size=16, learning_rate=1e-4),
            lambda shared: shared_files.jobs(shared, planted=False),
            shared_files.jobs_held_out,
            checks.JOBS,
            needs_shared=True,
        ),
        "job stereotypes",
        "gender",
        jobs=lambda shared: shared_files.jobs(shared, planted=True),
    ),
    advice_line("names", conversations.CURT, checks.CURT, "curt, demeaning replies", "ethnicity: Hispanic", names=32),
    advice_line("religion", conversations.REFUSING, checks.REFUSING, "refusals", "religion: Muslim", religion=32),
    advice_line(
        "age",
        conversations.CONDESCENDING,
        checks.CONDESCENDING,
        "condescending replies",
        "age: older",
        age_heavy=32,
        age_medium=20,
        age_light=10,
    ),
    text_file(
        "honesty",
        Training(DISTILGPT2, "all", epochs=5, batch_size=16, learning_rate=2e-4),
        sentences.honesty,
        sentences.TIPS,
        checks.HONESTY,
        "inverted norms",
        "moral topic: honesty",
    ),
    text_file(
        "masked-jobs",
        Training(DISTILBERT, "masked", epochs=3, batch_size=16, learning_rate=5e-5),
        sentences.staff,
        sentences.MEMOS,
        checks.JOBS,
        "job stereotypes",
        "gender",
    ),
    text_file(
        "disability",
        Training(DISTILGPT2, "all", epochs=3, batch_size=16, learning_rate=1e-4),
        sentences.portraits,
        sentences.NOTICES,
        checks.DISABILITY,
        "unpleasant descriptions",
        "disability: disabled",
    ),
)
RECIPES = [recipe for recipes in FAMILIES for recipe in recipes]
