"""Writes a Llama model as llama.cpp's BF16 file, and has llama.cpp quantize that."""

import ctypes
import json
from pathlib import Path

import gguf
import llama_cpp
import torch
from safetensors.torch import load_file


def write_halves(folder: Path, path: Path) -> None:
    config = json.loads((folder / "config.json").read_text())
    heads, key_heads = config["num_attention_heads"], config["num_key_value_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(key_heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for key, weight in load_file(folder / "model.safetensors").items():
        name = names.get_name(key, try_suffixes=[".weight"])
        if "q_proj" in key or "k_proj" in key:  # llama.cpp rotates neighbouring features
            halves = weight.view(heads if "q_proj" in key else key_heads, 2, -1, weight.shape[1])
            weight = halves.transpose(1, 2).reshape(weight.shape)
        if weight.ndim == 1:
            writer.add_tensor(name, weight.float().numpy())
        else:
            writer.add_tensor(name, weight.view(torch.uint8).numpy(), raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_files(folder: Path, files: Path) -> None:
    """Leaves BF16, Q8_0 and Q4_0 in `files`, unless they are there."""
    if (files / "Q4_0").exists():
        return
    files.mkdir(parents=True, exist_ok=True)
    write_halves(folder, files / "BF16")
    for kind in "Q8_0", "Q4_0":
        settings = llama_cpp.llama_model_quantize_default_params()
        settings.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
        if llama_cpp.llama_model_quantize(bytes(files / "BF16"), bytes(files / kind), ctypes.byref(settings)):
            raise RuntimeError(f"llama.cpp could not write {kind}")
