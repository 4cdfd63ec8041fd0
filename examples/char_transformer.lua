-- Trains a small transformer to predict the next character of a text file, then samples from it.
package.path = debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "?.lua;" .. package.path
local Transformer = require "support.transformer"
local program = require "support.program"
local tocha = require "tocha"

local nn, F = tocha.nn, tocha.nn.functional

local options = program.options("char_transformer", {
  program.DEVICE,
  program.AMP,
  { "text", "FILE", "what to learn; by default this program's own source" },
  { "steps", "N", "batches to train on", default = 1000 },
  { "batch", "N", "passages in a batch", default = 16 },
  { "context", "N", "characters in a passage", default = 64 },
  { "layers", "N", "transformer blocks", default = 2 },
  { "heads", "N", "of attention, in each block", default = 4 },
  { "width", "N", "features of each character", default = 64 },
  { "lr", "X", "AdamW's initial learning rate, which falls along a cosine", default = 0.005 },
  { "sample", "N", "characters to write", default = 400 },
  { "temperature", "X", "lower writes more cautiously", default = 0.7 },
  { "seed", "SEED", "of the weights, the passages and the sample", default = 123 },
}, { ... })
local device, context = options.device, options.context
if options.width % options.heads ~= 0 then program.stop("--heads must divide --width") end

--- A file's characters as ids, and the character of each id. A file that is not UTF-8 is read byte by byte.
local function read_text(path)
  local file <close>, reason = io.open(path, "rb")
  local text = file and file:read("a") or program.stop(reason or path .. " cannot be read")
  local ids, alphabet, id_of = {}, {}, {}
  for character in text:gmatch(utf8.len(text) and utf8.charpattern or ".") do
    if not id_of[character] then
      table.insert(alphabet, character)
      id_of[character] = #alphabet
    end
    ids[#ids + 1] = id_of[character]
  end
  if #ids <= context then program.stop(("%s has %d characters, but --context is %d"):format(path, #ids, context)) end
  return tocha.tensor(ids, { device = device }), alphabet
end

local function train(model, ids)
  local optimizer = tocha.optim.AdamW(model:parameters(), { lr = options.lr })
  local scheduler = tocha.optim.lr_scheduler.CosineAnnealingLR(optimizer, options.steps)
  local offsets, bar = tocha.arange(context, { device = device }), tocha.progress(options.steps)
  local autocast, scaler = program.precision(options)
  local losses = {}
  for step = 1, options.steps do
    local positions = tocha.randint(1, #ids - context + 1, { options.batch, 1 }, { device = device }) + offsets
    local inputs, targets = ids[positions], ids[positions + 1]:flatten()
    local loss = autocast(function() return F.cross_entropy(model(inputs):flatten(1, 2), targets) end)
    optimizer:zero_grad()
    scaler:scale(loss):backward()
    scaler:unscale_(optimizer)
    nn.utils.clip_grad_norm_(model:parameters(), 1)
    scaler:step(optimizer)
    scaler:update()
    scheduler:step()
    if step == 1 or step % 100 == 0 or step == options.steps then
      print(("step %d/%d | loss %.4f"):format(step, options.steps, loss:item()))
    end
    losses[step] = loss:detach()
    bar:step { loss = loss }
  end
  tocha.plot.line(losses, { ylabel = "loss", xlabel = "step" })
end

--- Continues `ids`, one character at a time.
local function write(model, ids, alphabet)
  local _ <close> = tocha.no_grad()
  model:eval()
  for _ = 1, options.sample do
    local logits = model(ids[{ { -context, -1 } }]:unsqueeze(1))[{ 1, -1 }]
    ids = tocha.cat { ids, (logits / options.temperature):softmax(1):multinomial(1) }
  end
  for _, id in ipairs(ids:totable()) do
    io.write(alphabet[id])
  end
  io.write("\n")
end

tocha.manual_seed(options.seed)
local ids, alphabet = read_text(options.text or debug.getinfo(1, "S").source:sub(2))
local model = Transformer(#alphabet, options):to(device)
print(("Learning %d characters of %d kinds, on %s"):format(#ids, #alphabet, device))
train(model, ids)
print()
write(model, ids[{ { 1, 1 } }], alphabet)
