local files = require "spec.support.files"
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

helpers.each_device("load", function(device)
  local scratch = require("spec.support.scratch")()

  local function load(path, options)
    options = options or {}
    options.device = device
    return tocha.load(path, options)
  end
  local function saved(value, extension)
    tocha.save(value, scratch.folder .. "/saved" .. extension)
    return scratch.folder .. "/saved" .. extension
  end
  local function refuses(path, options, ...)
    helpers.fails(function() load(path, options) end, path .. ": ", ...)
  end

  it("widens every float8, and the unsigned integers, as PyTorch does", function()
    local loaded = load(files.recorded("safetensors/wider.safetensors"))
    for name in ("e4m3fn e5m2 e4m3fnuz e5m2fnuz e8m0fnu uint16 uint32 uint64"):gmatch("%S+") do
      local expected, found = loaded[name .. " widened"]:cpu(), loaded[name]:cpu()
      assert.equal(device, loaded[name].device)
      files.identical(expected:isnan(), found:isnan(), name)
      files.identical(expected[~expected:isnan()], found[~found:isnan()], name)
    end
  end)

  it("widens NumPy's unsigned integers, in either order of bytes and of elements", function()
    local loaded = load(files.recorded("npz/unsigned.npz"))
    for code, largest in pairs { u2 = 65535, u4 = 4294967295, u8 = math.maxinteger } do
      local expected = tocha.tensor({ 0, 258, largest }, { dtype = code == "u2" and "int32" or "int64" })
      files.identical({ expected, expected }, { loaded[code], loaded[">" .. code] }, code)
    end
    files.identical((files.sample("int32") * 600):int(), load(files.recorded("npy/uint16.npy")))
  end)

  it("refuses a uint64 that int64 cannot hold", function()
    local bytes = files.read(saved(tocha.tensor { 1, -1 }, ".npy")):gsub("<i8", "<u8")
    refuses(scratch.write("large.npy", bytes), nil, "int64 cannot hold the uint64 18446744073709551615")
  end)

  it("casts floats, and nothing else, to the dtype", function()
    tocha.manual_seed(1)
    local tensors = { long = tocha.randn(300000), id = tocha.tensor { 70000 }, half = tocha.ones(2, 2):half() }
    tensors.special, tensors.none = tocha.tensor { -math.huge, 1e-30 }:double(), tocha.zeros(0, 3)
    for _, extension in ipairs { ".safetensors", ".npz" } do
      local path = saved(tensors, extension)
      for _, dtype in ipairs { "bfloat16", "float16", "float32", "float64" } do
        for name, t in pairs(load(path, { dtype = dtype })) do
          files.identical(name == "id" and tensors.id or tensors[name]:to(dtype), t, name)
        end
      end
    end
    files.identical(
      files.sample("bfloat16"),
      load(files.recorded("npy/big-endian-float64.npy"), { dtype = "bfloat16" })
    )
    helpers.fails(function() load("any.npy", { dtype = "int32" }) end, "dtype must be a float dtype")
  end)

  it("refuses a cast that would make a number infinite", function()
    for _, length in ipairs { 1, 100 } do
      local t = tocha.zeros(length):double()
      t[-1] = -1e6
      refuses(saved({ w = t }, ".safetensors"), { dtype = "float16" }, '"w": float16 cannot hold -1000000', '"float64"')
      t[-1] = 1e39
      refuses(saved({ w = t }, ".npz"), { dtype = "float32" }, "w.npy: float32 cannot hold")
    end
  end)

  it("reads only the keys that it is given", function()
    local tensors = { a = tocha.ones(2), b = tocha.ones(3) * 2, c = tocha.ones(4) * 3, d = tocha.ones(1) * 4 }
    for _, extension in ipairs { ".safetensors", ".npz" } do
      local path = saved(tensors, extension)
      files.identical({ a = tensors.a, c = tensors.c, d = tensors.d }, load(path, { keys = { "d", "a", "c", "a" } }))
      files.identical({ b = tensors.b }, load(path, { keys = "b" }))
      assert.same({}, load(path, { keys = {} }))
      refuses(path, { keys = { "a", "e" } }, 'no key "e"; its keys are "a", "b", "c", "d"')
    end
    refuses(saved(tensors.a, ".npy"), { keys = "a" }, "has no keys")
    refuses(saved(tensors.a, ".safetensors"), { keys = "a" }, "has no keys")
  end)

  it("takes a checkpoint's outermost keys, and allocates nothing for the others", function()
    local wanted = { model = { w = tocha.ones(2), { tocha.zeros(1) } }, epoch = 3 }
    local path =
      saved({ model = wanted.model, epoch = 3, optimizer = { tocha.ones(1000000) }, [7] = true }, ".safetensors")
    if device ~= "cpu" then tocha.cuda.reset_peak_memory_stats(device) end
    local before = device ~= "cpu" and tocha.cuda.memory_allocated(device)
    files.identical(wanted, load(path, { keys = { "model", "epoch" } }))
    assert(not before or tocha.cuda.max_memory_allocated(device) - before < 1000000)
    refuses(path, { keys = "model.w" }, 'its keys are "epoch", "model", "optimizer"')
  end)

  it("names the keys that load the rest, when one array cannot be a tensor", function()
    local path = files.recorded("npz/labelled.npz")
    refuses(path, nil, "labels.npy: the dtype <U3 holds text", '{keys = {"x", "y"}} loads the rest')
    files.identical({ x = files.sample("float32"), y = files.sample("int16") }, load(path, { keys = { "x", "y" } }))
    files.identical({ a = files.sample("float32") }, load(files.recorded("npz/notes.npz"), { keys = "a" }))
    local bytes =
      files.read(saved({ a = tocha.ones(1), z = tocha.ones(1):double() }, ".safetensors")):gsub("F64", "X64")
    files.identical({ a = tocha.ones(1) }, load(scratch.write("unknown.safetensors", bytes), { keys = "a" }))
  end)
end)
