---@meta
-- # Tokenizers
-- [Tokenizers](topics/tokenizers.md) says which files are supported. Ids are the file's, plus 1.

---@class tocha.text
local text = {}

---@class tocha.Tokenizer
---@field vocab_size integer the largest id
---@field bos_token_id? integer
---@field eos_token_id? integer
---@field pad_token_id? integer
---@field model_max_length? integer
---@field padding_side "right"|"left"
---@overload fun(texts: string[], options?: table): tocha.Tensor, tocha.Tensor, tocha.Tensor?
local Tokenizer = {}

--- A tokenizer, from the `tokenizer.json` of a folder or of a repository on [the hub](topics/hub.md): byte-pair
--- encoding (BPE), WordPiece or Unigram. It has the fields `vocab_size`, `bos_token_id`, `eos_token_id`,
--- `pad_token_id`, `model_max_length` and `padding_side`.
---
--- Called on a sequence of texts, it gives a batch: padded int64 ids, a bool attention mask, and with `text_pair` the
--- type ids. That call takes the options of `encode`, `padding_side` and `device`.
---
--- ```lua
--- local tokenizer = tocha.text.Tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct")
--- local ids, mask = tokenizer({"123", "4"}, {padding_side = "left"})
--- ids.shape, mask --> {2, 3}, tensor({{true, true, true}, {false, false, true}})
--- ```
---@param name string
---@param options? {name?: string, revision?: string}
---@return tocha.Tokenizer
function text.Tokenizer(name, options) end

--- Tokenizes a text, which must be UTF-8, into a sequence of ids. `add_special_tokens` (true) puts the model's own
--- around it, such as `[CLS]`. With `split_special_tokens` (true), a special token's name in the text is ordinary text.
--- `max_length` truncates, and keeps the special tokens. With `text_pair`, the type ids are a second result.
---
--- ```lua
--- local tokenizer = tocha.text.Tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct")
--- #tokenizer:encode("2024") --> 4
--- ```
---@param input string
---@param options? {text_pair?: string, add_special_tokens?: boolean, split_special_tokens?: boolean, max_length?: integer}
---@return integer[]
---@return integer[]?
function Tokenizer:encode(input, options) end

--- The text of some ids. Bytes that make no character become U+FFFD. `skip_special_tokens` (false) leaves those out.
---
--- ```lua
--- local tokenizer = tocha.text.Tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct")
--- tokenizer:decode(tokenizer:encode("The sky is blue")) --> The sky is blue
--- ```
---@param ids integer[]|tocha.Tensor
---@param options? {skip_special_tokens?: boolean}
---@return string
function Tokenizer:decode(ids, options) end

--- A streaming decoder: a function from each id in turn to the whole characters that it completes, which may be "".
---
--- ```lua
--- local tokenizer = tocha.text.Tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct")
--- local stream, ids = tokenizer:stream(), tokenizer:encode("42")
--- stream(ids[1]), stream(ids[2]) --> 4, 2
--- ```
---@param options? {skip_special_tokens?: boolean}
---@return fun(id: integer): string
function Tokenizer:stream(options) end

--- The ids of a conversation, in the ChatML or the Llama 3 format; a model of any other is refused. It adds no system
--- message. `add_generation_prompt` (false) opens the assistant's turn.
---
--- ```lua
--- local tokenizer = tocha.text.Tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct")
--- local ids = tokenizer:apply_chat_template{{role = "user", content = "Hi"}}
--- tokenizer:decode(ids):match("^.*>") --> <|im_start|>user Hi<|im_end|>
--- ```
---@param messages {role: string, content: string}[]
---@param options? {add_generation_prompt?: boolean, split_special_tokens?: boolean}
---@return integer[]
function Tokenizer:apply_chat_template(messages, options) end

--- The id of a token, spelled as in the file, or nil.
---
--- ```lua
--- tocha.text.Tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct"):token_to_id("<|im_end|>") --> 3
--- ```
---@param token string
---@return integer?
function Tokenizer:token_to_id(token) end

--- The token of an id, spelled as in the file, or nil.
---
--- ```lua
--- tocha.text.Tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct"):id_to_token(3) --> <|im_end|>
--- ```
---@param id integer
---@return string?
function Tokenizer:id_to_token(id) end
