-- GPT-2 for inference, under the names of its published weights.
local tocha = require "tocha"

local F = tocha.nn.functional

---@class GPT2
---@field weights table<string, tocha.Tensor>
---@field layers integer
---@field heads integer
---@field width integer
---@field context integer the most tokens that it can see
---@field vocabulary integer
---@field eps number
local GPT2 = {}
GPT2.__index = GPT2

--- What config.json says. It is JSON, of which only a few values matter.
---@param path string
---@return GPT2
local function read_config(path)
  local file <close>, reason = io.open(path, "rb")
  local json = file and file:read("a") or error(reason or path .. " cannot be read", 0)
  local function number(name)
    local value = tonumber(json:match('"' .. name .. '"%s*:%s*([%d.eE+-]+)') or "")
    return value and value > 0 and value or error(("%s gives no %s; is this a GPT-2?"):format(path, name), 0)
  end
  local model = { weights = {}, layers = number("n_layer"), heads = number("n_head"), width = number("n_embd") }
  model.context, model.vocabulary = number("n_positions"), number("vocab_size")
  model.eps = number("layer_norm_epsilon")
  if model.width % model.heads ~= 0 then error(path .. ": n_head must divide n_embd", 0) end
  local activation = json:match('"activation_function"%s*:%s*"(.-)"') or "gelu_new"
  if activation ~= "gelu_new" then
    error(("%s asks for the activation %s, not gelu_new"):format(path, activation), 0)
  end
  return setmetatable(model, GPT2)
end

--- The shape of each weight. A layer's matrix is {inputs, outputs}.
---@return table<string, integer[]>
function GPT2:shapes()
  local width = self.width
  local shapes = { ["wte.weight"] = { self.vocabulary, width }, ["wpe.weight"] = { self.context, width } }
  local function add(name, ...)
    shapes[name .. ".weight"], shapes[name .. ".bias"] = { ... }, { (select(-1, ...)) }
  end
  add("ln_f", width)
  for i = 0, self.layers - 1 do
    local block = ("h.%d."):format(i)
    add(block .. "ln_1", width)
    add(block .. "attn.c_attn", width, 3 * width)
    add(block .. "attn.c_proj", width, width)
    add(block .. "ln_2", width)
    add(block .. "mlp.c_fc", width, 4 * width)
    add(block .. "mlp.c_proj", 4 * width, width)
  end
  return shapes
end

--- Reads a folder's config.json and model.safetensors.
---@param folder string
---@param device string
---@return GPT2
function GPT2.load(folder, device)
  local self, path = read_config(folder .. "/config.json"), folder .. "/model.safetensors"
  local stored = tocha.load(path, { device = device })
  local shapes = self:shapes()
  shapes["lm_head.weight"] = stored["lm_head.weight"] and shapes["wte.weight"]
  for name, sizes in pairs(shapes) do
    local weight, shape = stored[name] or stored["transformer." .. name], "{" .. table.concat(sizes, ", ") .. "}"
    if not weight or tostring(weight.shape) ~= shape then
      error(("%s has no %s of the shape %s, which config.json asks for"):format(path, name, shape), 0)
    end
    self.weights[name] = weight:float()
  end
  return self
end

---@param name string
---@param x tocha.Tensor
---@return tocha.Tensor
function GPT2:linear(name, x) return tocha.addmm(self.weights[name .. ".bias"], x, self.weights[name .. ".weight"]) end

---@param name string
---@param x tocha.Tensor
---@return tocha.Tensor
function GPT2:norm(name, x)
  return F.layer_norm(x, { self.width }, self.weights[name .. ".weight"], self.weights[name .. ".bias"], self.eps)
end

--- Adds the keys and values of x's tokens to the cache, after the `seen` that it holds, and attends to them all.
---@param block string
---@param x tocha.Tensor {tokens, width}: a whole prompt, or one more token
---@param cache tocha.Tensor {2, heads, room, width / heads}
---@param seen integer
---@return tocha.Tensor
function GPT2:attend(block, x, cache, seen)
  local qkv = self:linear(block .. "attn.c_attn", x):view(#x, 3, self.heads, -1):permute(2, 3, 1, 4)
  cache:narrow(3, seen + 1, #x):copy_(qkv:narrow(1, 2, 2))
  local known = cache:narrow(3, 1, seen + #x)
  local heads = F.scaled_dot_product_attention(qkv[1], known[1], known[2], { is_causal = seen == 0 })
  return self:linear(block .. "attn.c_proj", heads:transpose(1, 2):flatten(2))
end

--- An iterator over the `count` tokens that follow a prompt. It also gives the scores from which each was chosen.
---@param prompt integer[]
---@param count integer
---@param choose fun(scores: tocha.Tensor): integer
---@return fun(): integer?, tocha.Tensor?
function GPT2:generate(prompt, count, choose)
  local tokens, places, room = self.weights["wte.weight"], self.weights["wpe.weight"], #prompt + count - 1
  local caches = tocha.empty(self.layers, 2, self.heads, room, self.width // self.heads, { device = tokens.device })
  local ids, seen = prompt, 0
  return function()
    if seen == room then return nil end
    local x = F.embedding(tocha.tensor(ids, { device = tokens.device }), tokens) + places:narrow(1, seen + 1, #ids)
    for i = 1, self.layers do
      local block = ("h.%d."):format(i - 1)
      x = x + self:attend(block, self:norm(block .. "ln_1", x), caches[i], seen)
      local hidden = self:linear(block .. "mlp.c_fc", self:norm(block .. "ln_2", x))
      x = x + self:linear(block .. "mlp.c_proj", F.gelu(hidden, "tanh"))
    end
    local scores = (self.weights["lm_head.weight"] or tokens):matmul(self:norm("ln_f", x[-1]))
    ids, seen = { choose(scores) }, seen + #ids
    return ids[1], scores
  end
end

return GPT2
