-- Fine-tunes a published decoder on a text with low-rank adapters (Hu et al., 2021). The model's own weights are
-- quantized and stay as they are. Beside each linear layer, a product of two thin matrices learns what to add.
package.path = debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "?.lua;" .. package.path
local program = require "support.program"
local tocha = require "tocha"

local nn, F = tocha.nn, tocha.nn.functional

local options = program.options("lora", {
  program.DEVICE,
  { "text", "FILE", "what to learn; by default a few sentences about tocha" },
  { "prompt", "TEXT", "what the model goes on from, before and after", default = "tocha is" },
  { "adapters", "FILE", "written at the end, and loaded first if it is there", default = "adapters.safetensors" },
  { "steps", "N", "of training", default = 20 },
  { "length", "N", "tokens in a step", default = 128 },
  { "rank", "N", "of each adapter", default = 8 },
  { "bits", "N", "of the model's weights, 8 or 4", default = 8 },
  { "lr", "X", "AdamW's learning rate", default = 0.001 },
  { "seed", "SEED", "of the adapters and of the places in the text", default = 123 },
}, { ... }, { program.model("HuggingFaceTB/SmolLM2-135M-Instruct") })

local TEXT = "tocha is a tensor library for Lua. It runs on the CPU and on CUDA GPUs, and it counts from 1. "
  .. "A Lua script can load a published model with tocha in three lines, and needs no Python."

local Adapter = nn.Module:extend("Adapter")

--- It adds nothing at first, since `up` is zero.
function Adapter:init(base)
  self.base = base
  self.down = nn.Linear(base.in_features, options.rank, false)
  self.up = nn.Linear(options.rank, base.out_features, false)
  nn.init.zeros_(self.up.weight)
end

function Adapter:forward(x) return self.base(x) + self.up(self.down(x)) end

---@param path string
---@return string
local function read_text(path)
  local file <close>, reason = io.open(path, "rb")
  local text, fault = (file or program.stop(reason)):read("a")
  return ((text or program.stop(path .. ": " .. fault)):gsub("^\u{feff}", ""))
end

local tokenizer = program.try("", tocha.text.Tokenizer, options.model)
local ids = tocha.tensor(program.try("", tokenizer.encode, tokenizer, options.text and read_text(options.text) or TEXT))
if #ids < 2 then program.stop("the text is too short to learn from") end
local model =
  program.try("", tocha.models.from_pretrained, options.model, { dtype = "float32", quantize = options.bits })
model:requires_grad_(false)

tocha.manual_seed(options.seed)
local trained = nn.ModuleList()
for name, module in model:named_modules() do
  if module.in_features and name ~= "lm_head" then
    local adapter = Adapter(module)
    model:set_submodule(name, adapter)
    trained:append(adapter.down):append(adapter.up)
  end
end
model:to(options.device)
local saved <close> = io.open(options.adapters)
if saved then
  local advice = "\nThese adapters are for another model or --rank; give another --adapters"
  program.try(advice, trained.load_state_dict, trained, program.try("", tocha.load, options.adapters))
end

---@param title string
local function show(title)
  local text = tokenizer:encode(options.prompt)
  for id in model:eval():generate(text, { max_new_tokens = math.min(40, model.context - #text), do_sample = false }) do
    text[#text + 1] = id
  end
  print(title .. program.printable(tokenizer:decode(text)))
end

program.try("", show, "Before: ")
model:train()
local optimizer, bar = tocha.optim.AdamW(trained:parameters(), { lr = options.lr }), tocha.progress(options.steps)
local length = math.min(options.length, #ids - 1, model.context)
for _ = 1, options.steps do
  local window = ids:narrow(1, tocha.randint(1, #ids - length + 1, {}):item(), length + 1):to(options.device)
  local loss = F.cross_entropy(model(window:narrow(1, 1, length)), window:narrow(1, 2, length))
  optimizer:zero_grad()
  loss:backward()
  optimizer:step()
  bar:step { loss = loss:item() }
end
program.try("", tocha.save, trained:state_dict(), options.adapters)
show("After: ")
