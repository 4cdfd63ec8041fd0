-- A ResNet from published weights, and the checkpoints of a new head for it.
local program = require "support.program"
local tocha = require "tocha"

local pretrained = {}

pretrained.WEIGHTS = {
  "weights",
  "ResNet-18, -34 or -50 with torchvision's keys: a .safetensors file, or a repository of the hub",
  default = "timm/resnet18.a1_in1k",
}

local ADVICE = "\nLeave WEIGHTS out to fetch " .. pretrained.WEIGHTS.default

--- A name with no file's extension is a folder's, or else a repository's.
---@param name string
---@return string
local function path_of(name)
  if name:find("%.safetensors$") or name:find("%.npz$") or name:find("%.pth?$") or name:find("%.bin$") then
    return name
  end
  local folder <close> = io.open(name:match("^/?[^/]*"))
  return folder and name .. "/model.safetensors" or program.try("", tocha.hub.download, name, "model.safetensors")
end

--- The keys tell the depth, and the last layer the number of classes. The model is on the CPU, ready to evaluate.
---@param weights string
---@return tocha.Module
function pretrained.resnet(weights)
  local path = path_of(weights)
  local state = program.try(ADVICE, tocha.load, path)
  local last = type(state) == "table" and state["fc.weight"]
  if not tocha.is_tensor(last) or last.ndim ~= 2 then
    program.stop(path .. " holds no ResNet with torchvision's keys, such as fc.weight" .. ADVICE)
  end
  local name = state["layer1.0.conv3.weight"] and "resnet50"
    or state["layer1.2.conv1.weight"] and "resnet34"
    or "resnet18"
  local model = program.try("", tocha.models[name], #last)
  local ok, message = program.pcall(model.load_state_dict, model, state)
  if not ok then
    local fault = message:gsub("^.-load_state_dict: ", ""):gsub("; {strict.*", "")
    program.stop(("%s does not fit %s: %s%s"):format(path, name, fault, ADVICE))
  end
  return model:eval()
end

--- A few numbers that tell one set of weights from another.
---@param model tocha.Module
---@return tocha.Tensor
function pretrained.fingerprint(model)
  return model.layer4[-1].conv1.weight:detach()[{ 1, { 1, 16 }, 1, 1 }]:cpu():clone()
end

--- What finetune.lua saved for these weights, and for photos that were prepared in this way.
---@param path string
---@param model tocha.Module
---@param recipe string
---@return table
function pretrained.checkpoint(path, model, recipe)
  local saved = program.try("", tocha.load, path)
  if type(saved) ~= "table" or not (saved.fingerprint and saved.head and saved.classes and saved.recipe) then
    program.stop(path .. " is not a checkpoint of finetune.lua")
  elseif saved.fingerprint ~= pretrained.fingerprint(model) then
    program.stop(path .. " was trained on top of other weights")
  elseif saved.recipe ~= recipe then
    program.stop(("%s was trained with %s; give the same"):format(path, saved.recipe))
  end
  return saved
end

return pretrained
