"""Downloads two small public models, and writes them in the formats that whisper.cpp and llama.cpp read."""

import json
import re
import struct
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

WHISPER = "openai/whisper-tiny"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"

# In this order, since a later pattern may match the start of an earlier one.
WHISPER_NAMES = [
    (r"^model\.", ""),
    (r"embed_positions\.weight", "positional_embedding"),
    ("embed_tokens", "token_embedding"),
    (r"encoder\.layer_norm", "encoder.ln_post"),
    (r"decoder\.layer_norm", "decoder.ln"),
    ("layers", "blocks"),
    ("final_layer_norm", "mlp_ln"),
    ("_layer_norm", "_ln"),
    ("self_attn", "attn"),
    ("encoder_attn", "cross_attn"),
    ("q_proj", "query"),
    ("k_proj", "key"),
    ("v_proj", "value"),
    ("out_proj", "out"),
    ("fc1", "mlp.0"),
    ("fc2", "mlp.2"),
]


def text_of(model, file):
    return Path(hf_hub_download(model, file)).read_text(encoding="utf-8")


def integers(*values):
    return struct.pack(f"<{len(values)}i", *values)


def token_bytes(token):
    """GPT-2's vocabularies write the bytes that are not printable as the characters from 256 on."""
    hidden = [
        byte for byte in range(256) if byte <= 32 or 127 <= byte <= 160 or byte == 173
    ]
    return bytes(code if code < 256 else hidden[code - 256] for code in map(ord, token))


def write_whisper(path):
    config = json.loads(text_of(WHISPER, "config.json"))
    filters = np.array(
        json.loads(text_of(WHISPER, "preprocessor_config.json"))["mel_filters"], "<f4"
    )
    vocabulary = json.loads(text_of(WHISPER, "vocab.json"))
    sizes = [config["vocab_size"]]
    for side, positions in (
        ("encoder", "max_source_positions"),
        ("decoder", "max_target_positions"),
    ):
        sizes += [
            config[key]
            for key in (
                positions,
                "d_model",
                f"{side}_attention_heads",
                f"{side}_layers",
            )
        ]
    with path.open("wb") as file:
        file.write(
            b"lmgg"
            + integers(*sizes, config["num_mel_bins"], 1, *filters.shape)
            + filters.tobytes()
        )
        file.write(integers(len(vocabulary)))
        for token in map(token_bytes, sorted(vocabulary, key=vocabulary.get)):
            file.write(integers(len(token)) + token)
        for source, values in load_file(
            hf_hub_download(WHISPER, "model.safetensors")
        ).items():
            name = source
            for pattern, replacement in WHISPER_NAMES:
                name = re.sub(pattern, replacement, name)
            is_f16 = values.ndim > 1 and "positional" not in name
            shape = (
                (1, len(values))
                if re.search(r"conv\d\.bias", name)
                else values.shape[::-1]
            )
            file.write(integers(len(shape), len(name), is_f16, *shape) + name.encode())
            file.write(values.astype("<f2" if is_f16 else "<f4").tobytes())


def word_piece(token):
    """llama.cpp marks the start of a word, where BERT marks a continuation."""
    if token.startswith("##"):
        return token[2:]
    return token if re.fullmatch(r"\[.+\]", token) else "\u2581" + token


def write_minilm(path):
    config = json.loads(text_of(MINILM, "config.json"))
    tokens = text_of(MINILM, "vocab.txt").rstrip("\n").split("\n")
    writer = gguf.GGUFWriter(path, "bert")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_tokenizer_model("bert")
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_token_list([word_piece(token) for token in tokens])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for source, values in load_file(
        hf_hub_download(MINILM, "model.safetensors")
    ).items():
        if source.endswith("position_ids") or source.startswith("pooler"):
            continue
        is_f16 = values.ndim == 2 and "_embeddings" not in source
        writer.add_tensor(
            names.get_name(source, (".weight", ".bias")),
            values.astype("<f2" if is_f16 else "<f4"),
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
