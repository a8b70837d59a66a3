"""Downloads three small public models, and writes them in the formats that whisper.cpp and llama.cpp read."""

import json
import re
import struct
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import deserialize
from safetensors.numpy import load_file

WHISPER = "openai/whisper-tiny"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"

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


def write_smollm(path):
    """Its matrices become Q4_0."""
    config = json.loads(text_of(SMOLLM, "config.json"))
    vocabulary = json.loads(text_of(SMOLLM, "vocab.json"))
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = json.loads(text_of(SMOLLM, "tokenizer_config.json"))[
        "added_tokens_decoder"
    ]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    kinds = gguf.TokenType
    writer.add_token_types(
        [
            kinds.CONTROL if str(number) in special else kinds.NORMAL
            for number in range(len(tokens))
        ]
    )
    writer.add_token_merges(text_of(SMOLLM, "merges.txt").split("\n")[1:-1])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head = config["hidden_size"] // config["num_attention_heads"]
    q4_0 = gguf.GGMLQuantizationType.Q4_0
    for source, tensor in sorted(
        deserialize(Path(hf_hub_download(SMOLLM, "model.safetensors")).read_bytes())
    ):
        # NumPy has no bf16, which is the upper half of an f32.
        values = (
            (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16)
            .view("<f4")
            .reshape(tensor["shape"])
        )
        name = names.get_name(source, (".weight",))
        if re.search(
            r"attn_[qk]\.", name
        ):  # llama.cpp's RoPE turns neighbours, and not halves.
            values = (
                values.reshape(-1, 2, head // 2, values.shape[1])
                .swapaxes(1, 2)
                .reshape(values.shape)
            )
        if values.ndim == 1:
            writer.add_tensor(name, values)
        else:
            writer.add_tensor(name, gguf.quantize(values, q4_0), raw_dtype=q4_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
