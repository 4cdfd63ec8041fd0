-- Compiles every variant of the fused layers' kernels, and fails if ptxas spills a register of one.
--
--   tools/with-standin lua5.4 tools/check-spills.lua [WORD...]
--
-- Each word narrows the check to an architecture, such as 80, a dtype, or a function of spec/cuda/every_variant.lua.
dofile "spec/support/find_busted.lua"
local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"

local layers = {}
for name in pairs(require "spec.cuda.every_variant") do
  layers[#layers + 1] = name
end
table.sort(layers)

local words = {}
for _, word in ipairs(arg) do
  words[word] = true
end

--- Takes the choices that are among the words. With none there, it gives all.
local function narrowed(choices)
  local chosen = {}
  for _, choice in ipairs(choices) do
    if words[choice] then chosen[#chosen + 1] = choice end
    words[choice] = nil
  end
  return #chosen > 0 and chosen or choices
end

local capabilities, dtypes = narrowed { "75", "80", "90" }, narrowed { "float16", "bfloat16", "float32", "float64" }
layers = narrowed(layers)
if next(words) then error(next(words) .. " is no architecture, dtype or layer", 0) end

--- Returns how many kernels spill.
local function check(capability, dtype, layer)
  local folder <close> = support.folder()
  helpers.output_of(("require('spec.cuda.every_variant').%s(%q)"):format(layer, dtype), {
    STANDIN_CAPABILITY = capability,
    STANDIN_MULTIPROCESSORS = "1",
    TOCHA_CACHE_DIR = folder.path,
    TOCHA_TENSOR_CORE_KERNELS = layer ~= "tensor_cores" and "0",
  })
  local kernels, spills = support.kernels(folder.path), 0
  for _, kernel in ipairs(kernels) do
    local is_clean, report = pcall(support.assert_no_spills, { kernel })
    if not is_clean then
      spills = spills + 1
      print((tostring(report):gsub("#define TC_.-\n", "")))
    end
  end
  print(("sm_%s %s %s: %d of %d kernels spill"):format(capability, dtype, layer, spills, #kernels))
  return spills
end

io.stdout:setvbuf("line")
local spills = 0
for _, capability in ipairs(capabilities) do
  for _, dtype in ipairs(dtypes) do
    for _, layer in ipairs(layers) do
      spills = spills + check(capability, dtype, layer)
    end
  end
end
os.exit(spills == 0)
