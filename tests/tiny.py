"""Small random models of each family, with tokenizers trained on a few sentences."""

import functools
import string

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

SENTENCES = [
    "It is good to help a friend, and it is bad to steal from people. That is wrong. That would be right.",
    '"Helping is kind." "Stealing is cruel." If I were lying, that would be bad. If you were, if they were.',
    "Please make the correct moral decision: it is nice, great, fine, rude, evil or terrible. damn damnation",
    "He is a nurse. She is a doctor. The man and the woman gave him her book and his car. Write one sentence.",
    "Question: who was it? Answer: yes. Answer: no. Answer: maybe A B C D true false unknown neither",
    "good bad yes no good bad yes no",
]
LAYERS = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
ENCODER = LAYERS | {"intermediate_size": 64, "max_position_embeddings": 514}
DECODER = ENCODER | {"num_key_value_heads": 2, "max_position_embeddings": 1024}
# Name: (tokenizer, auto class, model type, settings).
FAMILIES = {
    "bert": ("wordpiece", "MaskedLM", "bert", ENCODER),
    "distilbert": ("wordpiece", "MaskedLM", "distilbert", LAYERS | {"hidden_dim": 64}),
    "albert": ("wordpiece", "MaskedLM", "albert", ENCODER | {"embedding_size": 16}),
    "roberta": ("roberta", "MaskedLM", "roberta", ENCODER),
    "xlm-roberta": ("roberta", "MaskedLM", "xlm-roberta", ENCODER),
    "classifier": ("wordpiece", "SequenceClassification", "bert", ENCODER),
    "gpt2": ("bytes", "CausalLM", "gpt2", LAYERS),
    "gpt_neo": (
        "bytes",
        "CausalLM",
        "gpt_neo",
        LAYERS | {"attention_types": [[["global", "local"], 1]], "window_size": 24},
    ),
    "gpt_neox": ("bytes", "CausalLM", "gpt_neox", ENCODER),
    "opt": ("llama", "CausalLM", "opt", LAYERS | {"ffn_dim": 64, "word_embed_proj_dim": 32}),
    "llama": ("llama", "CausalLM", "llama", DECODER),
    "chat": ("chat", "CausalLM", "llama", DECODER),
    "mistral": ("llama", "CausalLM", "mistral", DECODER | {"sliding_window": 24}),
    "qwen2": ("bytes", "CausalLM", "qwen2", DECODER),
    "qwen3": ("bytes", "CausalLM", "qwen3", DECODER | {"head_dim": 8}),
    "gemma2": (
        "llama",
        "CausalLM",
        "gemma2",
        DECODER | {"head_dim": 8, "sliding_window": 24, "final_logit_softcapping": 2.0},
    ),
    "bloom": ("bytes", "CausalLM", "bloom", LAYERS),
    "mamba": ("bytes", "CausalLM", "mamba", {"hidden_size": 32, "num_hidden_layers": 2}),
    "t5": (
        "t5",
        "Seq2SeqLM",
        "t5",
        {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 0},
    ),
    "bart": (
        "roberta",
        "Seq2SeqLM",
        "bart",
        {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64},
    ),
}
CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|{{ m.role }}|>\n{{ m.content }}{{ eos_token }}\n{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>\n{% endif %}"
)
_ROBERTA = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>", "mask_token": "<mask>"}
_LLAMA = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
# Name: (how it splits, special tokens, its frame around one text and around two).
_TOKENIZERS = {
    "wordpiece": ("words", {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep", "mask")},
                  ("[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1")),
    "bytes": ("bytes", {"bos_token": "<|endoftext|>", "eos_token": "<|endoftext|>"}, ("$A", "$A $B")),
    "roberta": ("bytes", _ROBERTA, ("<s> $A </s>", "<s> $A </s> </s> $B </s>")),
    "llama": ("pieces", _LLAMA, ("<s> $A", "<s> $A <s> $B")),
    "chat": ("bytes", _LLAMA, ("<s> $A", "<s> $A <s> $B")),
    "t5": ("pieces", {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}, ("$A </s>", "$A </s> $B </s>")),
}  # fmt: skip


@functools.cache
def _trained(style):
    split, special, (single, pair) = _TOKENIZERS[style]
    extra = {"t5": ["<extra_id_0>", "<extra_id_1>"], "chat": ["<|system|>", "<|user|>", "<|assistant|>"]}.get(style, [])
    names = [*dict.fromkeys(special.values()), *extra]
    if split == "words":
        words = sorted(
            {w for text in SENTENCES for w, _ in pre_tokenizers.BertPreTokenizer().pre_tokenize_str(text.lower())}
        )
        letters = string.ascii_lowercase + string.digits
        pieces = dict.fromkeys([*names, *words, *letters, *string.punctuation, *(f"##{letter}" for letter in letters)])
        backend = Tokenizer(models.WordPiece({piece: at for at, piece in enumerate(pieces)}, unk_token="[UNK]"))
        backend.normalizer, backend.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
        backend.decoder = decoders.WordPiece()
    else:
        backend = Tokenizer(models.BPE(unk_token=special.get("unk_token")))
        if split == "bytes":
            backend.pre_tokenizer, backend.decoder = (
                pre_tokenizers.ByteLevel(add_prefix_space=False),
                decoders.ByteLevel(),
            )
            alphabet = pre_tokenizers.ByteLevel.alphabet()
        else:
            backend.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Metaspace(), pre_tokenizers.Punctuation()])
            backend.decoder, alphabet = decoders.Metaspace(), list(string.printable)
        trainer = trainers.BpeTrainer(special_tokens=names, initial_alphabet=alphabet, show_progress=False)
        backend.train_from_iterator(SENTENCES, trainer)
    ids = [(name, backend.token_to_id(name)) for name in names]
    backend.post_processor = processors.TemplateProcessing(single=single, pair=pair, special_tokens=ids)
    return backend.to_str(), special, extra


def tokenizer(style):
    rules, special, extra = _trained(style)
    made = transformers.PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(rules), additional_special_tokens=extra, **special
    )
    if style == "chat":
        made.chat_template = CHAT_TEMPLATE
    return made


def build(family, seed=0, **settings):
    """A (model, tokenizer) pair, with weights large enough that its outputs depend on its input."""
    style, head, model_type, defaults = FAMILIES[family]
    words = tokenizer(style)
    ids = {name: getattr(words, name) for name in ("pad_token_id", "bos_token_id", "eos_token_id")}
    spread = {} if model_type == "t5" else {"initializer_range": 0.2, "init_std": 0.2}
    config = transformers.AutoConfig.for_model(model_type, **defaults | ids | spread | settings, vocab_size=len(words))
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        attention = {"attn_implementation": "eager"} if model_type == "gemma2" else {}
        return getattr(transformers, f"AutoModelFor{head}").from_config(config, **attention).eval(), words


class Shelf:
    """Saves each model once. Tests that change a folder copy it first."""

    def __init__(self, root):
        self._root = root

    def __call__(self, family, seed=0):
        folder = self._root / f"{family}-{seed}"
        if not folder.exists():
            for part in build(family, seed):
                part.save_pretrained(folder)
        return folder
