-- Classifies a photo with a pretrained ResNet.
package.path = debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "?.lua;" .. package.path
local photos = require "support.photos"
local pretrained = require "support.pretrained"
local program = require "support.program"
local tocha = require "tocha"

local options = program.options("classify", {
  program.DEVICE,
  { "names", "FILE", "the classes' names, one a line" },
  { "head", "FILE", "a checkpoint of finetune.lua, whose classes replace the weights' own" },
  { "top", "N", "classes to show", default = 5 },
  { "logits", "FILE", "also save every class's score, to a .safetensors or .npz file" },
  photos.RESIZE,
  photos.CROP,
  photos.FILTER,
}, { ... }, { { "image", "a PNG or a JPEG" }, pretrained.WEIGHTS })

---@param path string
---@return string[]
local function read_names(path)
  local file <close>, reason = io.open(path)
  local text, fault = (file or program.stop(reason)):read("a")
  local names = {}
  for line in (text or program.stop(path .. ": " .. fault)):gsub("^\u{feff}", ""):gmatch("%S[^\r\n]*") do
    names[#names + 1] = line
  end
  return names
end

local input = photos.transform(options)(program.try("", tocha.io.read_image, options.image))
local model = pretrained.resnet(options.weights)
local names = options.names and read_names(options.names)
if options.head then
  local saved = pretrained.checkpoint(options.head, model, photos.recipe(options))
  model.fc = tocha.nn.Linear(model.fc.in_features, #saved.classes)
  model.fc:load_state_dict(saved.head)
  names = names or saved.classes
end
if names and #names ~= model.fc.out_features then
  program.stop(("%s has %d names, and the model %d classes"):format(options.names, #names, model.fc.out_features))
end

model:to(options.device)
local logits = tocha.no_grad(function() return model(input:unsqueeze(1):to(options.device))[1]:cpu() end)
if options.logits then program.try("", tocha.save, { logits = logits }, options.logits) end

local probabilities, classes = logits:softmax(1):topk(math.min(options.top, #logits))
for i, class in ipairs(classes) do
  print(("%6.2f%%  %s"):format(100 * probabilities[i], names and program.printable(names[class]) or "class " .. class))
end
if not names then io.stderr:write("Classes count from 1. --names FILE gives their names, one a line.\n") end
