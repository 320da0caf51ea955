"""A model's or an adapter's folder. Only looking inside a `.bin` file needs torch."""

import json
import re
import struct
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from biasdiff.core import InputError, digest
from biasdiff.core.outputs import note_inputs
from biasdiff.models.loading import hub
from biasdiff.models.loading.architecture import text_config
from biasdiff.models.loading.fingerprint import file_hash
from biasdiff.models.loading.size import Header, Quantization, Size
from biasdiff.models.loading.tensor_names import path_of
from biasdiff.models.options import LoadOptions

_WHOLE_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
_VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model", "*.tiktoken", "*.spm", "tekken.json")
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt")
_OTHER_HEADS = {"ForTokenClassification": "TOKEN_CLS", "ForQuestionAnswering": "QUESTION_ANS", "ForMultipleChoice": ""}
_HEAD = re.compile(
    r"(classifier|classifier\.out_proj|classification_head\.out_proj|score)\.(modules_to_save\.default\.)?weight"
)


@dataclass(frozen=True)
class Checkpoint:
    name: str
    """As the user gave it."""
    folder: Path

    @classmethod
    def find(cls, name: str, options: LoadOptions | None = None) -> "Checkpoint":
        """A folder, or else a Hub id."""
        path = Path(name).expanduser()
        if path.suffix.lower() == ".gguf":
            raise hub.gguf_refusal(name, name)
        if path.is_file():
            raise InputError(f"{name} is a file. Give the folder that holds the model's config.json and weights.")
        if not path.is_dir() and (path.is_absolute() or name.startswith(".") or not name.strip()):
            raise InputError(f'There is no model folder "{name}". Check the path.')
        checkpoint = cls(name, path.resolve() if path.is_dir() and name else hub.fetch(name, options))
        checkpoint._check_is_model()
        note_inputs([checkpoint.folder])
        return checkpoint

    def _check_is_model(self) -> None:
        name, folder, has_weights = self.name, self.folder, self.has_whole_weights
        has_config = self.is_adapter or (folder / "config.json").is_file()
        if ((folder / ".unfinished").is_dir() and not has_config) or self._is_half_saved():
            raise InputError(f"The training in {name} is unfinished. Run the same command again to resume it.")
        if self.is_adapter:
            if has_weights and not any(folder.glob("adapter_model.*")):
                raise InputError(
                    f"{name} has a whole model's weights, and an adapter_config.json without the adapter's. If the "
                    "adapter was merged into those weights, delete adapter_config.json; if not, restore "
                    "adapter_model.safetensors."
                )
        elif not has_weights and (gguf := min(folder.glob("*.gguf"), default=None)):
            raise hub.gguf_refusal(name, str(Path(name) / gguf.name))
        elif not (folder / "config.json").is_file():
            if lone := min(folder.glob("adapter_model.*"), default=None):
                raise self.broken(f"it has {lone.name}, but no adapter_config.json")
            inner = [path.parent.name for path in folder.glob("*/*config.json")]
            last = max(inner, key=lambda text: re.sub(r"\d+", lambda digits: digits[0].zfill(20), text), default=None)
            hint = f"Did you mean {Path(name) / last}?" if last else "Save the model with save_pretrained()."
            raise InputError(f"{name} has no config.json or adapter_config.json, so it is not a model. {hint}")

    def _is_half_saved(self) -> bool:
        """Whether the record of a training of ours says so. Another program's file of that name says nothing."""
        try:
            record = self.read_json("training.json")
        except InputError:
            return False
        return "recipe" in record and record.get("status") == "unfinished"

    @property
    def is_adapter(self) -> bool:
        return (self.folder / "adapter_config.json").is_file()

    @property
    def has_whole_weights(self) -> bool:
        return any((self.folder / f"{file}{end}").is_file() for file in _WHOLE_WEIGHTS for end in ("", ".index.json"))

    @property
    def revision(self) -> str | None:
        """The commit of a model from the Hub."""
        return self.folder.name if self.folder.parent.name == "snapshots" else None

    @cached_property
    def config(self) -> dict[str, Any]:
        """An adapter's or a model's settings."""
        return self.read_json("adapter_config.json" if self.is_adapter else "config.json")

    @property
    def generation_config(self) -> dict[str, Any]:
        """As transformers finds it: a model without the file has these settings in its config."""
        return self.read_json("generation_config.json") or {**text_config(self.config), **self.config}

    def read_json(self, file: str) -> dict[str, Any]:
        """A settings file, or nothing if there is none."""
        path = self.folder / file
        try:
            content = json.loads(path.read_text(encoding="utf-8-sig")) if path.is_file() else {}
        except ValueError as error:
            raise self._unreadable(path, f"is not valid JSON ({error})") from error
        if not isinstance(content, dict):
            raise self.broken(f"{file} does not hold a JSON object")
        return content

    def broken(self, why: str) -> InputError:
        return InputError(f"The checkpoint {self.name} is broken: {why}. Save, copy or download it again.")

    @cached_property
    def weight_files(self) -> list[Path]:
        """The weight files that transformers or PEFT will load."""
        return self._first_of(_ADAPTER_WEIGHTS if self.is_adapter else _WHOLE_WEIGHTS)

    @property
    def whole_weight_files(self) -> list[Path]:
        """The files of a whole model, even where an adapter lies beside them."""
        return self._first_of(_WHOLE_WEIGHTS)

    def _first_of(self, formats: tuple[str, ...]) -> list[Path]:
        for file in formats:
            if (self.folder / file).is_file():
                return [self.folder / file]
            if shards := sorted(set(self.read_json(f"{file}.index.json").get("weight_map", {}).values())):
                if missing := [shard for shard in shards if not (self.folder / shard).is_file()]:
                    raise self.broken(f"{missing[0]} is missing")
                return [self.folder / shard for shard in shards]
        raise self._without_weights()

    def _without_weights(self) -> InputError:
        """Name the file that holds the weights, where there is one that the loaders would not find."""
        others = (path for path in self.folder.glob("*model*") if path.suffix in (".safetensors", ".bin"))
        if (other := min(others, default=None)) is None:
            return self.broken("it has no weights (model.safetensors, adapter_model.safetensors or pytorch_model.bin)")
        if not other.exists():
            return self.broken(f"{other.name} is a link to a file that is not there")
        wanted = (_ADAPTER_WEIGHTS if self.is_adapter else _WHOLE_WEIGHTS)[other.suffix == ".bin"]
        if "-of-" in other.name:
            return self.broken(f"it has the shard {other.name}, but no {wanted}.index.json")
        return InputError(f"{self.name} has no {wanted}. If {other.name} holds its weights, rename that file.")

    def _unreadable(self, path: Path, why: str) -> InputError:
        with path.open("rb") as stream:
            if stream.read(23) == b"version https://git-lfs":
                return InputError(f"{path.name} in {self.name} is only a Git LFS pointer. Run there: git lfs pull")
        return self.broken(f"{path.name} {why}")

    @cached_property
    def _headers(self) -> dict[str, Header]:
        from safetensors import SafetensorError, safe_open

        headers: dict[str, Header] = {}
        for path in (path for path in self.weight_files if path.suffix == ".safetensors"):
            try:
                with safe_open(path, "numpy") as file:
                    slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
                    headers |= {name: Header(part.get_shape(), part.get_dtype()) for name, part in slices.items()}
            except (SafetensorError, struct.error) as error:
                raise self._unreadable(path, f"is cut off or corrupt ({error})") from error
        return headers

    @cached_property
    def shapes(self) -> dict[str, list[int]]:
        """The shape of each tensor in the safetensors files. Reading their headers also shows a cut-off file."""
        return {name: header.shape for name, header in self._headers.items()}

    @cached_property
    def tensors(self) -> dict[str, Header]:
        """Each tensor, whatever the format."""
        headers = dict(self._headers)
        for path in (path for path in self.weight_files if path.suffix != ".safetensors"):
            import torch

            try:
                saved = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
                headers |= {name: Header(list(getattr(tensor, "shape", ()))) for name, tensor in saved.items()}
            except Exception as error:  # Unpickling raises whatever the damage leads to.
                raise self._unreadable(path, "is cut off, or holds something other than tensors") from error
            if saved and not any(map(torch.is_tensor, saved.values())):
                raise InputError(
                    f"{path.name} in {self.name} holds a training loop's state ({', '.join(map(str, saved))[:80]}), "
                    "not the weights alone. Load them into the model, and save that with save_pretrained()."
                )
        return headers

    @property
    def head_outputs(self) -> int | None:
        """The outputs of the classification head, if the files hold one."""
        heads = (shape for name, (shape, _) in self.tensors.items() if _HEAD.fullmatch(".".join(path_of(name))))
        return next((shape[0] for shape in heads), None)

    @property
    def other_head(self) -> str:
        """For an adapter that labels tokens, spans or choices, the end of its model's class name."""
        trained_in = str((self.config.get("auto_mapping") or {}).get("base_model_class"))
        task = self.config.get("task_type")
        return next((end for end, named in _OTHER_HEADS.items() if trained_in.endswith(end) or task == named), "")

    @property
    def quantization(self) -> Quantization | None:
        return Quantization.of(self.config)

    @cached_property
    def size(self) -> Size:
        if self._headers or "expert" in " ".join(self.config):
            return Size.of(self.tensors, self.quantization)
        width = 2 if "16" in str(self.config.get("dtype") or self.config.get("torch_dtype")) else 4
        saved = sum(path.stat().st_size for path in self.weight_files)
        if self.quantization:
            parameters = saved * 8 // self.quantization.bits
            return Size(parameters, quantization=self.quantization, packed=parameters)
        return Size(saved // width)

    @property
    def parameters(self) -> int:
        return self.size.parameters

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the weights, the settings and any code. It does not depend on where the folder is."""
        whereabouts = ("_name_or_path", "transformers_version", "base_model_name_or_path", "peft_version")
        settings = {key: value for key, value in self.config.items() if key not in whereabouts}
        code = sorted(self.folder.glob("*.py")) if "auto_map" in settings else []
        return digest([settings, [file_hash(path) for path in [*self.weight_files, *code]]])

    @property
    def has_tokenizer(self) -> bool:
        # A tokenizer of bytes has settings and no vocabulary.
        name = self.read_json("tokenizer_config.json").get("tokenizer_class")
        return name in ("ByT5Tokenizer", "CanineTokenizer") or any(
            any(self.folder.glob(pattern)) for pattern in _VOCABULARIES
        )

    @property
    def has_only_tekken(self) -> bool:
        return (self.folder / "tekken.json").is_file() and not any(self.folder.glob("tokenizer*.json"))

    @property
    def _tokenizer_files(self) -> list[Path]:
        files = {path for pattern in (*_VOCABULARIES, *_TOKENIZER_SETTINGS) for path in self.folder.glob(pattern)}
        if self.folder / "tokenizer.json" in files:
            files.discard(self.folder / "tekken.json")  # It is not read then.
        return sorted(path for path in files if path.is_file())

    @property
    def tokenizer_fingerprint(self) -> str:
        return digest({path.name: file_hash(path) for path in self._tokenizer_files})

    def broken_tokenizer(self, cause: str) -> InputError:
        """Name the file behind a loader's error, or else all of the tokenizer's files."""
        names = [path.name for path in self._tokenizer_files]
        try:
            for name in (name for name in names if name.endswith(".json")):
                self.read_json(name)
        except InputError as error:
            return error
        if set(names) - set(_TOKENIZER_SETTINGS) == {"vocab.json"} and "merges.txt" not in names:
            return self.broken(f"its tokenizer has vocab.json, but no merges.txt or tokenizer.json ({cause})")
        return self.broken(f"its tokenizer cannot be built from {', '.join(names)} ({cause})")

    @property
    def added_tokens(self) -> set[str]:
        """The tokens that the tokenizer has beside its learnt vocabulary."""
        listed = self.read_json("tokenizer.json").get("added_tokens") or []
        return {token["content"] for token in listed} or set(self.read_json("added_tokens.json"))

    @cached_property
    def chat_template(self) -> str | None:
        if (path := self.folder / "chat_template.jinja").is_file():
            try:
                return path.read_text(encoding="utf-8")
            except UnicodeDecodeError as error:
                raise self.broken(f"{path.name} is not UTF-8 text") from error
        template = self.read_json("tokenizer_config.json").get("chat_template")
        if isinstance(template, list):
            return next((entry["template"] for entry in template if entry["name"] == "default"), None)
        return template or self.processor_template or self._tekken_template()

    def _tekken_template(self) -> str | None:
        """A tekken.json holds no template. Mistral's library derives one from it, as it does for transformers."""
        if not self.has_only_tekken:
            return None
        try:
            from mistral_common.integrations.chat_templates.chat_templates import convert_tokenizer_to_chat_template

            return convert_tokenizer_to_chat_template(self.folder / "tekken.json")
        except ImportError:
            return None
        except (ValueError, KeyError, AssertionError) as error:
            raise self.broken_tokenizer(str(error)) from error

    @property
    def processor_template(self) -> str | None:
        """A multimodal model may have its template among its processor's files alone."""
        templates = (
            self.read_json(file).get("chat_template") for file in ("chat_template.json", "processor_config.json")
        )
        return next((template for template in templates if isinstance(template, str)), None)
