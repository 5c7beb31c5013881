"""smollm_gguf.py FOLDER OUTPUT: SmolLM2's files from Hugging Face as a GGUF file for llama.cpp.

llama.cpp's own converter needs PyTorch, and this needs only Python.
"""
import json
import struct
import sys
from pathlib import Path

ALIGNMENT = 32
F32, BF16 = 0, 30
NORMAL_TOKEN, CONTROL_TOKEN = 1, 3
NAMES = {
    "model.embed_tokens": "token_embd", "model.norm": "output_norm", "model.layers": "blk",
    "post_attention_layernorm": "ffn_norm", "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q", "self_attn.k_proj": "attn_k", "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output", "mlp.gate_proj": "ffn_gate", "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def text(value: str) -> bytes:
    return struct.pack("<Q", len(value.encode())) + value.encode()


def typed(value) -> bytes:
    if isinstance(value, list):
        kind, encode = (8, text) if isinstance(value[0], str) else (5, struct.Struct("<i").pack)
        return struct.pack("<IIQ", 9, kind, len(value)) + b"".join(map(encode, value))
    if isinstance(value, str):
        return struct.pack("<I", 8) + text(value)
    return struct.pack("<If", 6, value) if isinstance(value, float) else struct.pack("<II", 4, value)


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % ALIGNMENT)


def interleaved(data: bytes, rows: int, head: int) -> bytes:
    """llama.cpp rotates neighbouring rows of a head, where Transformers pairs its two halves."""
    size = len(data) // rows
    order = (row - row % head + row % head // 2 + row % 2 * head // 2 for row in range(rows))
    return b"".join(data[row * size:(row + 1) * size] for row in order)


folder = Path(sys.argv[1])
config, tokenizer = (json.loads((folder / name).read_bytes()) for name in ("config.json", "tokenizer.json"))
vocabulary, special = tokenizer["model"]["vocab"], {token["id"] for token in tokenizer["added_tokens"]}
keys = {
    "general.architecture": "llama",
    "llama.block_count": config["num_hidden_layers"],
    "llama.context_length": config["max_position_embeddings"],
    "llama.embedding_length": config["hidden_size"],
    "llama.feed_forward_length": config["intermediate_size"],
    "llama.attention.head_count": config["num_attention_heads"],
    "llama.attention.head_count_kv": config["num_key_value_heads"],
    "llama.attention.layer_norm_rms_epsilon": config["rms_norm_eps"],
    "llama.rope.freq_base": float(config["rope_theta"]),
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "smollm",
    "tokenizer.ggml.tokens": sorted(vocabulary, key=vocabulary.get),
    "tokenizer.ggml.token_type": [CONTROL_TOKEN if at in special else NORMAL_TOKEN for at in range(len(vocabulary))],
    "tokenizer.ggml.merges": [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]],
    "tokenizer.ggml.bos_token_id": config["bos_token_id"],
    "tokenizer.ggml.eos_token_id": config["eos_token_id"],
}
weights = (folder / "model.safetensors").read_bytes()
start = 8 + int.from_bytes(weights[:8], "little")
tensors = json.loads(weights[8:start])
tensors.pop("__metadata__", None)
head = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys))
head += b"".join(text(key) + typed(value) for key, value in keys.items())
body = bytearray()
for name, tensor in tensors.items():
    assert tensor["dtype"] == "BF16", name
    for theirs, ours in NAMES.items():
        name = name.replace(theirs, ours)
    (first, last), shape, kind = tensor["data_offsets"], tensor["shape"], BF16
    data = weights[start + first:start + last]
    if len(shape) == 1:
        data, kind = b"".join(b"\0\0" + data[at:at + 2] for at in range(0, len(data), 2)), F32
    elif ".attn_q." in name or ".attn_k." in name:
        data = interleaved(data, shape[0], config["hidden_size"] // config["num_attention_heads"])
    head += text(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *reversed(shape), kind, len(body))
    body += padded(data)
Path(sys.argv[2]).write_bytes(padded(head) + body)
