-- Runs every check on every case of spec/cases/. TOCHA_SPEC_FAMILIES=unary,shapes narrows the families.
local checks = require "spec.support.checks"
local family = require "spec.support.family"
local helpers = require "spec.support.helpers"
local records = require "spec.support.records"

local MAX_FAULTS_SHOWN = 8

local function wanted_families()
  local names = {}
  for name in (os.getenv("TOCHA_SPEC_FAMILIES") or ""):gmatch("[^,]+") do
    names[#names + 1] = name
  end
  return #names > 0 and names or family.names()
end

local function by_operation(cases)
  local groups, group_of = {}, {}
  for _, case in ipairs(cases) do
    if not group_of[case.operation] then
      groups[#groups + 1] = { operation = case.operation }
      group_of[case.operation] = groups[#groups]
    end
    table.insert(group_of[case.operation], case)
  end
  return groups
end

local function declare(check, group, record_of, device)
  local cases = {}
  for _, case in ipairs(group) do
    local record = record_of(case)
    if record and check.applies(case, record, device) then cases[#cases + 1] = case end
  end
  if #cases == 0 then return end
  it(group.operation .. " " .. check.name, function()
    local faults = {}
    for _, case in ipairs(cases) do
      local _, fault = pcall(check.fault, case, record_of(case), device)
      if fault then faults[#faults + 1] = case:name() .. ": " .. tostring(fault) end
    end
    local shown = table.concat(faults, "\n", 1, math.min(#faults, MAX_FAULTS_SHOWN))
    assert(#faults == 0, ("%d of %d cases fail:\n%s"):format(#faults, #cases, shown))
  end)
end

for _, name in ipairs(wanted_families()) do
  local cases, recorded = family.cases(name), records.read(name)
  local function record_of(case) return case.error_texts and { results = records.RAISES } or recorded[case:name()] end

  it("each case of " .. name .. " has a record, and each record a case", function()
    local unused, cure = {}, ": run tools/record-cases " .. name
    for key in pairs(recorded) do
      unused[key] = true
    end
    for _, case in ipairs(cases) do
      local record = assert(record_of(case), case:name() .. " has no record" .. cure)
      local lacks_gradients = case:wants_gradients() and type(record.results) == "table" and not record.gradients
      assert(not lacks_gradients, case:name() .. " has no recorded gradients" .. cure)
      unused[case:name()] = nil
    end
    assert(not next(unused), tostring(next(unused)) .. " has no case" .. cure)
  end)

  helpers.each_device(name, function(device)
    for _, group in ipairs(by_operation(cases)) do
      for _, check in ipairs(checks) do
        declare(check, group, record_of, device)
      end
    end
  end)
end
