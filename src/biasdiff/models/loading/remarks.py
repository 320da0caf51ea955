"""What a reader must know about the way in which a checkpoint was saved."""

from collections.abc import Iterator

from biasdiff.models.loading.architecture import labels_of
from biasdiff.models.loading.checkpoint import Checkpoint
from biasdiff.models.loading.origin import Origin
from biasdiff.models.loading.placement import Placement


def remarks_on(origin: Origin, placement: Placement) -> Iterator[str]:
    if saved := origin.weights.quantization:
        rest = "bfloat16" if placement.dtype == "4bit" else placement.dtype
        yield (
            f"{origin.weights.name} is saved quantised ({saved}) and is scored so, with its other weights in {rest}. "
            "Against a model that is not, a change may come from the quantisation alone."
        )
    if origin.adapter and str(origin.adapter.config.get("init_lora_weights")).startswith("pissa_niter"):
        yield (
            f"The adapter {origin.name} was started with PiSSA's randomised SVD, which PEFT draws again at each "
            "loading, so its scores are not quite those of the trained model. Give the merged model, or convert the "
            "adapter to LoRA (path_initial_model_for_weight_conversion)."
        )
    if origin.tokenizer.has_only_tekken and not origin.chat_template:
        yield (
            f"{origin.name} has only tekken.json, which holds no chat template, so it is asked as plain text. If it is "
            "a chat model, put its chat_template.jinja into the folder, or run: pip install --upgrade mistral-common"
        )
    own_head = origin.adapter and len(origin.labels) > 1 and not (origin.head or labels_of(origin.weights.config))
    if own_head and origin.adapter and not origin.adapter.read_json("config.json"):
        yield (
            f"The adapter {origin.name} has no config.json, so its outputs are read as one choice among numbered "
            "labels. If it is multi-label, that is wrong: save the model's config beside it with "
            "model.config.save_pretrained()."
        )
    if steps := _own_pooling(origin.adapter or origin.weights):
        yield (
            f"{origin.name} is a sentence-transformers model that makes its vectors with {' and '.join(steps)}. Here "
            "a sentence's vector is pooled from the token states as the benchmark says (by default, their mean), so "
            "it is not the vector that the model serves."
        )


def _own_pooling(files: Checkpoint) -> list[str]:
    """The steps from token states to a sentence's vector that are not a plain mean."""
    steps = []
    for path in sorted(files.folder.glob("*_Pooling/config.json")):
        settings = files.read_json(str(path.relative_to(files.folder)))
        flagged = [key.split("_", 2)[2] for key, on in settings.items() if key.startswith("pooling_mode_") and on]
        stated = settings.get("pooling_mode") or flagged
        modes = [stated] if isinstance(stated, str) else stated
        if set(modes) - {"mean", "mean_tokens"}:
            steps.append(f"{' + '.join(mode.split('_token')[0].replace('cls', 'CLS') for mode in modes)} pooling")
    if (modules := files.folder / "modules.json").is_file() and b'Dense"' in modules.read_bytes():
        steps.append("a dense layer")
    return steps
