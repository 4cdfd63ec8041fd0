local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"

--- `capability` is the stand-in's, such as "75", or nil for that of the GPU as it is.
local function check_every_kernel(capability)
  local folder <close> = support.folder()
  local environment = { STANDIN_CAPABILITY = capability, TOCHA_CACHE_DIR = folder.path }
  assert.equal("", helpers.output_of([[require "spec.cuda.every_kernel"()]], environment))

  -- A cached kernel holds the source that it was compiled from.
  local compiled = support.shell("cat %s/*", folder.path)
  local function assert_compiled(text) assert(compiled:find(text, 1, true), "no kernel has " .. text) end
  assert_compiled(".target sm_" .. (capability or ""))
  local has_mma = not compiled:find("%.target sm_[67]%d%f[%D]")
  for _, path in ipairs(support.files("cuda/kernels")) do
    if path:find("%.cu$") and (has_mma or not path:find("_mma")) then
      assert_compiled(('#include "%s"'):format(path))
    end
  end
  assert.is_true(#support.rows() > 30)
  for _, row in ipairs(support.rows()) do
    assert_compiled("/* " .. row.name .. " */")
  end
  support.assert_no_spills(support.kernels(folder.path))
end

helpers.with_gpus(1, "every row and every family of kernels", function()
  it("compiles for this GPU with no spilled register, and gives the CPU's results", function() check_every_kernel() end)
end)

helpers.with_standin("every row and every family of kernels", function()
  for _, capability in ipairs { "75", "80", "120" } do
    it("does the same for sm_" .. capability, function() check_every_kernel(capability) end)
  end
end)
