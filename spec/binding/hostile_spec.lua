local helpers = require "spec.support.helpers"

local SEED = tonumber(os.getenv("TOCHA_SPEC_SEED")) or 20

--- Runs a trial in a child, and gives the number of cases that its last line reports.
local function trial(name, device, setting, environment)
  local source = ("require('spec.support.trials.%s')(%q, %q)"):format(name, device, setting)
  return tonumber(helpers.output_of(source, environment):match("\n%a+ (%d+)\n$"))
end

local function refusals(device, kind, name)
  local shim = assert(package.searchpath("spec.failing_malloc", package.cpath))
  return trial(name or "allocation", device, kind, { LD_PRELOAD = shim .. " " .. (os.getenv("LD_PRELOAD") or "") })
end

helpers.each_device("every function, method and metamethod", function(device)
  -- The second GPU runs the same code as the first.
  if device == helpers.gpus[2] then return end

  it("takes a hostile value in any position, or raises a placed and named error that changes nothing", function()
    local calls = trial("hostile", device, SEED)
    assert.is_true(calls > 50000)
  end)

  it("changes and leaks nothing when any of its allocations fails", function()
    assert.is_true(refusals(device, "native") > 500)
    assert.is_true(refusals(device, "lua") > 1000)
  end)

  it("outlives finalizers that free its arguments and call tocha while it runs", function()
    local interruptions = trial("finalizers", device)
    assert.is_true(interruptions > 500)
  end)
end)

helpers.with_standin("every function, method and metamethod", function(_, gpu)
  it("changes and leaks nothing when the GPU refuses any of its allocations", function()
    local refused = refusals(gpu, "gpu")
    assert.is_true(refused > 50)
  end)
end)

helpers.with_gpus(1, "a graphed function", function(gpu)
  it("stays usable and leaks nothing when any allocation of a recording or a replay fails", function()
    assert.is_true(refusals(gpu, "native", "graphs") > 20)
    assert.is_true(refusals(gpu, "lua", "graphs") > 100)
  end)
end)
