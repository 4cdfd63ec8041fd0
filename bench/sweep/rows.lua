-- The rows of the sweep. Each operation of spec/cases is made large in a few of its forms. The first form is then
-- varied in one thing at a time: its dtype, its layout, or a backward pass.
local compare = require "spec.support.compare"
local enlarge = require "bench.sweep.enlarge"
local family = require "spec.support.family"
local inputs = require "spec.support.inputs"
local shapes = require "bench.sweep.shapes"
local translate = require "spec.support.translate"

local SIZES = { { name = "small", elements = 1 << 16, n = 1 }, { name = "large", elements = 2400000, n = 6 } }
local MAX_FORMS = 3

--- Uninitialised memory has no values to compare, and these read their elements from Lua. polygamma_ has no
--- steady input: repeated, it runs to huge negative values, at which PyTorch never returns.
local LEFT_OUT = { empty_like = true, tensor = true, as_tensor = true, item = true, polygamma_ = true }

--- Large random matrices are too ill-conditioned for these families, and a transform's time depends on the factors of
--- its length. Their rows are in shapes.lua.
local NOT_ENLARGED = { factorizations = true, matrix_functions = true, fft = true }

--- Patterns of the dtypes in which PyTorch 2.10 gives wrong results. It counts in the half itself, which stops growing,
--- and takes differences in uint8, which wrap around.
local WRONG_DTYPES = {
  histc = "float16",
  ["nn.functional.pairwise_distance"] = "uint8",
  ["nn.functional.triplet_margin_loss"] = "uint8",
  ["nn.functional.margin_ranking_loss"] = "uint8",
}

---@class Row
---@field family string
---@field name string
---@field size string
---@field variant string a dtype, and a layout or "backward"
---@field case table

--- The dtype that the operation computes in: that of its first float input, or else of its first with no positions.
local function main_dtype(case)
  local positions, found = translate.position_inputs(case), nil
  for _, input in ipairs(case.inputs) do
    if inputs.is_float(input.dtype) then return input.dtype end
    found = found or not positions[input] and input.dtype
  end
  return found
end

local function in_dtype(case, dtype)
  local main = main_dtype(case)
  return enlarge.with_inputs(case, function(input, is_position)
    local low, high = enlarge.range(input)
    if input.dtype ~= main or is_position then
      return input.values and input or inputs.some(input.shape, input.dtype, low, high)
    end
    if dtype == "bool" then
      low, high = low > 0 and 1 or 0, 1
    elseif not inputs.is_float(dtype) then
      low = math.ceil(dtype == "uint8" and math.max(low, 0) or low)
      high = math.max(low, math.floor(math.min(high, dtype:find("8") and 127 or high)))
    end
    return inputs.some(input.shape, dtype, low, high)
  end)
end

--- Transposes the first matrix among the inputs, or broadcasts the last from one row. Nil if there is none.
local function in_layout(case, dtype, layout)
  local made, chosen = in_dtype(case, dtype), nil
  for _, input in ipairs(made.inputs) do
    if input.dtype == dtype and #input.shape > 1 and (layout == "broadcast" or not chosen) then chosen = input end
  end
  -- PyTorch 2.10 gives a wrong median along a broadcast dimension.
  local refuses_broadcast = case.skips.expanded or case:writes() or case.operation == "median"
  if not chosen or layout == "broadcast" and refuses_broadcast then return nil end
  chosen.layout = layout
  return made
end

local function add_variants(add, case, is_first_form)
  local main = main_dtype(case)
  if not main then return add("", in_dtype(case)) end
  local usual = inputs.is_float(main) and "float32" or main
  for _, dtype in ipairs(is_first_form and compare.dtypes or { usual }) do
    if not dtype:find(WRONG_DTYPES[case.operation] or "^$") then add(dtype, in_dtype(case, dtype)) end
  end
  for _, layout in ipairs(is_first_form and { "transposed", "broadcast" } or {}) do
    add(usual .. " " .. layout, in_layout(case, usual, layout))
  end
  if usual == "float32" and not case:writes() then add("float32 backward", in_dtype(case, usual)) end
end

--- What tells two calls of an operation apart, whatever their shapes, dtypes and numbers: "tensor, 2, keepdim = true".
local function form_of(value)
  if inputs.is_input(value) then return #value.shape == 0 and "scalar" or "tensor" end
  if type(value) ~= "table" then return math.type(value) == "float" and "number" or tostring(value) end
  local parts = {}
  for i, part in ipairs(value) do
    parts[i] = type(part) == "table" and not inputs.is_input(part) and "{" .. form_of(part) .. "}" or form_of(part)
  end
  for _, name in ipairs(inputs.names(value)) do
    parts[#parts + 1] = name .. " = " .. form_of(value[name])
  end
  return table.concat(parts, ", ")
end

local function is_ordinary(input)
  for _, value in ipairs(input.values or {}) do
    if math.type(value) == "float" or math.type(value) == "integer" and math.abs(value + 0.0) > 100 then
      return false
    end
  end
  return inputs.count(input.shape) > 0 and inputs.count(input.shape) < 300
end

--- The first few forms of each operation that can grow. Cases on matrices are preferred to those on vectors.
local function forms_of(name, counts)
  local forms = {}
  for _, least_rank in ipairs { 2, 1 } do
    for _, case in ipairs(family.cases(name)) do
      local operation = case.operation
      local form = ("%s(%s)"):format(operation:gsub("^nn%.functional%.", "F."), form_of(case.arguments))
      local is_wanted = not (counts[form] or LEFT_OUT[operation] or case.error_texts or form:find("scalar"))
        and (counts[operation] or 0) < MAX_FORMS
        and case:has_input(function(input) return #input.shape >= least_rank end)
        and not case:has_input(function(input) return not is_ordinary(input) end)
      local grow = is_wanted and enlarge.grower(case)
      if grow then
        counts[form], counts[operation] = true, (counts[operation] or 0) + 1
        forms[#forms + 1] = { name = form, grow = grow, is_first = counts[operation] == 1 }
      end
    end
  end
  return forms
end

--- Every row, whether or not both libraries take it.
---@return Row[]
return function()
  local rows, counts = {}, {}
  local function add(group, name, size, case, is_first_form)
    add_variants(
      function(variant, made)
        rows[#rows + 1] = made and { family = group, name = name, size = size.name, variant = variant, case = made }
      end,
      case,
      is_first_form
    )
  end
  for _, size in ipairs(SIZES) do
    for _, row in ipairs(shapes(size.n)) do
      counts[row.case.operation] = MAX_FORMS
      add(row.family, row.name, size, row.case, true)
    end
  end
  for _, group in ipairs(family.names()) do
    for _, form in ipairs(NOT_ENLARGED[group] and {} or forms_of(group, counts)) do
      for _, size in ipairs(SIZES) do
        add(group, form.name, size, form.grow(size.elements), form.is_first)
      end
    end
  end
  return rows
end
