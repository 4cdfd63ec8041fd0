---@meta
-- # Published models
-- [Published models](topics/pretrained.md) says which are supported. Token ids count from 1.

---@class tocha.models
local models = {}

---@class tocha.Model: tocha.Module
---@field config table its config.json
---@field context integer the most tokens that it can take
---@field generation_config? table a decoder's defaults for `generate`
local Model = {}

---@class tocha.Cache
---@field length integer the tokens that it holds
---@field capacity integer
---@field crop fun(self: tocha.Cache, length: integer)

---@class tocha.SentenceEncoder: tocha.Module
local SentenceEncoder = {}

--- Loads a pretrained transformer of the Llama family, GPT-2, BERT or RoBERTa, from a folder or from a repository on
--- [the hub](topics/hub.md). It is a module in evaluation mode, in the file's dtype unless `dtype` is given.
--- `quantize`, 8 or 4, and `group_size` do what `nn.quantize` does, while the file is read. `num_labels` makes it a
--- classifier, with a new head unless the file's fits.
---
--- `model(ids, {attention_mask =, token_type_ids =, cache =})` gives a decoder's or a classifier's logits, or else an
--- encoder's last hidden state.
---
--- ```lua
--- local model = tocha.models.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", {quantize = 8})
--- model(tensor{{5, 6, 7}}):size(3) == model.config.vocab_size --> true
--- ```
---@param name string
---@param options? {name?: string, device?: string, dtype?: string, quantize?: integer, group_size?: integer, revision?: string, num_labels?: integer}
---@return tocha.Model
function models.from_pretrained(name, options) end

--- Generates text with a language model: an iterator of the ids that follow a prompt, which ends before an end token.
--- The defaults are the model's `generation_config`, and it is greedy unless that or one of `temperature`, `top_k`,
--- `top_p` and `min_p` asks for sampling. `max_length` counts the prompt too, and `max_new_tokens` overrides it. With
--- neither it gives 1,024 tokens, or what the context has room for. With a `cache`, the prompt goes on from the tokens
--- that it holds.
---
--- ```lua
--- local model, count = tocha.models.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct"), 0
--- for _ in model:generate({5, 6, 7}, {max_new_tokens = 4, top_p = 0.9, eos_token_id = {}}) do count = count + 1 end
--- count --> 4
--- ```
---@param prompt integer[]|tocha.Tensor
---@param options? {max_new_tokens?: integer, max_length?: integer, do_sample?: boolean, temperature?: number, top_k?: integer, top_p?: number, min_p?: number, repetition_penalty?: number, eos_token_id?: integer|integer[], cache?: tocha.Cache}
---@return fun(): integer?
function Model:generate(prompt, options) end

--- A key-value cache (KV cache) for a decoder, with room for `length` tokens of each of `batch` texts. Each call that is
--- given it adds its tokens, and records no gradient. `cache:crop(n)` forgets all but the first `n`.
---
--- ```lua
--- local model = tocha.models.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
--- local cache = model:new_cache(1, 16)
--- model({5, 6, 7}, {cache = cache})
--- cache --> Cache(3 of 16 tokens, batch 1)
--- ```
---@param batch integer
---@param length integer
---@return tocha.Cache
function Model:new_cache(batch, length) end

--- A model that gives sentence embeddings, from a repository of sentence-transformers. It truncates, pools and
--- normalizes as the repository says. The options are those of `from_pretrained`.
---
--- ```lua
--- tocha.models.SentenceEncoder("sentence-transformers/all-MiniLM-L6-v2").max_length --> 256
--- ```
---@param name string
---@param options? {name?: string, device?: string, dtype?: string, quantize?: integer, group_size?: integer, revision?: string}
---@return tocha.SentenceEncoder
function models.SentenceEncoder(name, options) end

--- A matrix with a row for each text, or a vector for one. The texts go through the model in batches of like length,
--- with no dropout and no gradient.
---
--- ```lua
--- local encoder = tocha.models.SentenceEncoder("sentence-transformers/all-MiniLM-L6-v2")
--- encoder:encode{"a first text", "a second"}:norm(2, 2):round{decimals = 3} --> tensor({1.0, 1.0})
--- ```
---@param texts string|string[]
---@return tocha.Tensor
function SentenceEncoder:encode(texts) end

--- A residual network (ResNet) for image classification, with torchvision's keys and initialization, by default for
--- 1,000 classes and 3 channels.
---
--- ```lua
--- tocha.models.resnet18{num_classes = 10}.fc.weight.shape --> {10, 512}
--- ```
---@param num_classes? integer
---@param in_channels? integer
---@param options? {num_classes?: integer, in_channels?: integer}
---@return tocha.Module
function models.resnet18(num_classes, in_channels, options) end
models.resnet34 = models.resnet18
models.resnet50 = models.resnet18
