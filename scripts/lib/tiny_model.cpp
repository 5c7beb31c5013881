// Writes a llama model of two layers and no vocabulary, as GGUF, to standard output.
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

namespace {

constexpr uint32_t WIDTH = 256, HIDDEN = 512, LAYERS = 2, TOKENS = 256;
constexpr uint32_t GGUF_U32 = 4, GGUF_F32 = 6, GGUF_STRING = 8, TENSOR_F32 = 0;
constexpr size_t ALIGNMENT = 32;

struct Tensor {
  std::string name;
  uint64_t cols, rows;
};

std::string out;

template <class T>
void put(T value) {
  out.append(reinterpret_cast<const char *>(&value), sizeof value);
}

void put(const std::string &text) {
  put<uint64_t>(text.size());
  out += text;
}

template <class T>
void put_key(const std::string &key, uint32_t type, T value) {
  put(key);
  put(type);
  put(value);
}

std::vector<Tensor> tensors() {
  std::vector<Tensor> all = {{"token_embd", WIDTH, TOKENS}, {"output_norm", WIDTH, 1}};
  const Tensor of_layer[] = {
      {"attn_norm", WIDTH, 1},     {"attn_q", WIDTH, WIDTH},      {"attn_k", WIDTH, WIDTH},
      {"attn_v", WIDTH, WIDTH},    {"attn_output", WIDTH, WIDTH}, {"ffn_norm", WIDTH, 1},
      {"ffn_gate", WIDTH, HIDDEN}, {"ffn_up", WIDTH, HIDDEN},     {"ffn_down", HIDDEN, WIDTH},
  };
  for (uint32_t layer = 0; layer < LAYERS; ++layer)
    for (const auto &[name, cols, rows] : of_layer)
      all.push_back({"blk." + std::to_string(layer) + "." + name, cols, rows});
  return all;
}

}  // namespace

int main() {
  const std::pair<std::string, uint32_t> counts[] = {
      {"context_length", 512}, {"embedding_length", WIDTH}, {"feed_forward_length", HIDDEN},
      {"block_count", LAYERS}, {"attention.head_count", 4}, {"vocab_size", TOKENS},
  };
  const auto all = tensors();
  out = "GGUF";
  put<uint32_t>(3);
  put<uint64_t>(all.size());
  put<uint64_t>(3 + std::size(counts));
  put_key("general.architecture", GGUF_STRING, std::string("llama"));
  put_key("tokenizer.ggml.model", GGUF_STRING, std::string("no_vocab"));
  put_key("llama.attention.layer_norm_rms_epsilon", GGUF_F32, 1e-5f);
  for (const auto &[key, count] : counts) put_key("llama." + key, GGUF_U32, count);
  uint64_t weights = 0;
  for (const auto &[name, cols, rows] : all) {
    put(name + ".weight");
    put<uint32_t>(2);
    put(cols);
    put(rows);
    put(TENSOR_F32);
    put<uint64_t>(weights * sizeof(float));
    weights += cols * rows;
  }
  out.resize((out.size() + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT);
  for (uint64_t index = 0; index < weights; ++index)
    put(0.05f * (static_cast<float>(index * 7 % 3) - 1));
  return fwrite(out.data(), 1, out.size(), stdout) != out.size();
}
