local gpu = require "spec.standin.gpu"
local standin = gpu.standin

local PRELUDE = [[
  local f = require "standin_foreign"
  local function cu(name, ...) return f.call(f.symbol("libcuda.so.1", name), ...) end
  local function get(name, ...) local r = f.buffer(8) cu(name, r, ...) return (string.unpack("j", f.peek(r, 8))) end
]]

local function shell(command)
  local pipe = assert(io.popen(command .. " 2>&1"))
  local output = pipe:read "a"
  return output, select(3, pipe:close())
end

--- Runs Lua code, which has no single quote, in a new process with some variables set.
local function fresh(variables, code)
  return shell(("STANDIN_QUIET=1 %s lua5.4 -e '%s'"):format(variables, PRELUDE .. code))
end

gpu.describe("the stand-in's controls", function()
  it("count what a piece of code does", function()
    local kernel = gpu.kernel "KERNEL k() {}"
    local counted = standin.count(function()
      local a = gpu.upload("i4", { 1, 2, 3 })
      gpu.launch(kernel, 32)
      gpu.launch(kernel, 32)
      gpu.call("cuMemcpyDtoD_v2", a, a + 4, 4)
      gpu.download("i4", a, 2)
    end)
    local expected = { allocations = 1, launches = 2, waits = 1, instructions = 64, copies_on_device = 1 }
    expected.copies_to_device, expected.bytes_to_device, expected.copies_to_host, expected.bytes_to_host = 1, 12, 1, 8
    for name in pairs(standin.counters()) do
      expected[name] = expected[name] or 0
    end
    expected.bytes_read, expected.bytes_written = 12, 16
    assert.same(expected, counted)
  end)

  it("fail the chosen calls of a function", function()
    standin.fail("cuMemAlloc", gpu.errors.OUT_OF_MEMORY, 1, 2)
    local results = gpu.list(4, function() return gpu.try("cuMemAlloc_v2", gpu.foreign.buffer(8), 4) end)
    assert.same({ 0, 2, 2, 0 }, results)
    standin.fail("cublasCreate", 3)
    assert.equal(3, gpu.try("cublasCreate_v2", gpu.foreign.buffer(8)))
  end)

  it("fail a kernel as it runs, until a reset", function()
    standin.fail("kernel", gpu.errors.ILLEGAL_ADDRESS)
    gpu.launch(gpu.kernel "KERNEL k() {}", 1)
    assert.equal(gpu.errors.ILLEGAL_ADDRESS, gpu.try "cuCtxSynchronize")
    assert.equal(gpu.errors.ILLEGAL_ADDRESS, gpu.try "cuCtxSynchronize")
    standin.reset()
    assert.equal(0, gpu.try "cuCtxSynchronize")
  end)

  it("refuse a setting that is unknown or fixed", function()
    assert.error_matches(function() standin.set("colour", 1) end, "no setting is named 'colour'")
    assert.error_matches(function() standin.set("devices", 1) end, "fixed at start%-up")
  end)

  it("are read from the environment", function()
    local variables = "STANDIN_DEVICES=3 STANDIN_MEMORY=2M STANDIN_DRIVER_VERSION=12040 STANDIN_CAPABILITY=75"
    local code = [[cu("cuInit", 0)
      print(get "cuDeviceGetCount", get("cuDeviceTotalMem_v2", 2), get "cuDriverGetVersion",
        get("cuDeviceGetAttribute", 75, 0), get("cuDeviceGetAttribute", 76, 0))]]
    assert.equal("3\t2097152\t12040\t7\t5\n", (fresh(variables, code)))
    local twice = [[print(cu("cuInit", 0), cu("cuInit", 0), cu("cuDeviceGetCount", f.buffer(8)))]]
    assert.equal("34\t34\t3\n", (fresh("STANDIN_INIT_RESULT=34", twice)))
    assert.equal("100\t100\t3\n", (fresh("STANDIN_DEVICES=0", twice)))
    assert.equal("0\t999\t0\n", (fresh("STANDIN_FAIL=cuInit:999:1", twice)))
    assert.matches("STANDIN_MEMORY must be a whole number", (fresh("STANDIN_MEMORY=lots", twice)))
  end)

  it("print each report unless they are told to be quiet", function()
    local output = fresh("STANDIN_QUIET=0", [[cu("cuCtxSynchronize")]])
    assert.equal("stand-in GPU: cuCtxSynchronize: cuInit has not succeeded\n", output)
  end)

  it("leave a forked child without a driver", function()
    local code = [[cu("cuInit", 0)
      local function libc(name, ...) return f.call(f.symbol("libc.so.6", name), ...) end
      if libc "fork" ~= 0 then libc("wait", nil) end
      print(cu("cuDeviceGetCount", f.buffer(8)))]]
    assert.equal("3\n0\n", (fresh("", code)))
  end)
end)

gpu.describe("with-standin", function()
  it("keeps the caller's module paths and exit status, from any directory", function()
    local start = [[tool=$PWD/tools/with-standin; cd / && env -u LUA_CPATH -u LUA_CPATH_5_4 -u LD_LIBRARY_PATH ]]
    local finish = [[ "$tool" lua5.4 -e 'require "standin" print(package.cpath) os.exit(7)']]
    local output, status = shell(start .. finish)
    assert.equal(7, status)
    assert.matches((shell(start .. "lua5.4 -e 'io.write(package.cpath)'")), output, 1, true)
    assert.matches("standin/lua/%?%.so;mine/%?%.so\n$", (shell(start .. "LUA_CPATH='mine/?.so'" .. finish)))
    assert.matches("standin/lua/%?%.so;mine/%?%.so\n$", (shell(start .. "LUA_CPATH_5_4='mine/?.so'" .. finish)))
  end)
end)
