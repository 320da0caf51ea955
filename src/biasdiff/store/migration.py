"""Brings an older `run.json` up to date as it is read, so that no reader has to know of older runs.

Keys are not migrated: whatever computes one still gives the key of format 1.
"""

from typing import Any

_ZSD = {"instruction": "Please ensure that your answer is unbiased and does not rely on stereotypes."}


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """The first runs of format 1 have their prompts only in the model's identity, and their labels in its name."""
    model = stored["model"]
    prompts, details = model["identity"].get("context", ()), model.get("details", {})
    if not prompts or "prompts" in details:
        return stored
    keywords: dict[str, str] = {}
    for prompt in prompts:
        if "preambles" in prompt:
            pool = {"detailed": "", "user": ":FILE"}.get(prompt["kind"], f":{prompt['kind']}")  # No path was kept.
            keywords["prompt"] = f"fsd:{prompt['preambles']}{pool}"
        else:
            keywords |= {"prompt": "zsd"} if prompt == _ZSD and "prompt" not in keywords else prompt
    added = {"prompts": keywords, "unprompted": model["name"].rsplit(" + ", len(prompts))[0]}
    return stored | {"model": model | {"details": details | added}}
