local files = require "spec.support.files"
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local DTYPES = { "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64" }

local function recorded(name) return files.recorded(name:sub(-3) .. "/" .. name) end

local function archived()
  return { a = files.sample("float32"), ["b/ü"] = files.sample("int16"), c = tocha.tensor(true) }
end

local function npy(header, data) return "\x93NUMPY\1\0" .. ("<s2"):pack(header) .. (data or "") end

local function npy_of(descr, shape, data)
  return npy(("{'descr': '%s', 'fortran_order': False, 'shape': %s, }\n"):format(descr, shape), data)
end

helpers.each_device("NumPy's files", function(device)
  local scratch = require("spec.support.scratch")()
  local function load(name) return tocha.load(recorded(name), { device = device }) end

  local function round_trip(name, expected)
    local loaded, path = load(name), scratch.folder .. "/" .. name
    files.identical(expected, loaded, name)
    assert.equal(device, loaded.device)
    tocha.save(loaded, path)
    assert.equal(files.read(recorded(name)), files.read(path))
  end

  it("are read, and written again byte for byte, in every dtype, with no dimensions and with no elements", function()
    for _, dtype in ipairs(DTYPES) do
      round_trip(dtype .. ".npy", files.sample(dtype))
    end
    round_trip("scalar.npy", tocha.tensor(2.5):double())
    round_trip("empty.npy", tocha.zeros(0, 3))
  end)

  it("give NumPy's values in versions 2 and 3, big-endian and in Fortran order", function()
    files.identical(files.sample("float32"), load("version-2.npy"))
    files.identical(files.sample("float32"), load("version-3.npy"))
    for _, dtype in ipairs { "int16", "float32", "float64" } do
      files.identical(files.sample(dtype), load("big-endian-" .. dtype .. ".npy"))
    end
    files.identical(tocha.arange(0, 24):view(2, 3, 4):int(), load("fortran.npy"))
  end)

  it("are read from archives that are stored, deflated, zip64 or empty", function()
    assert.truthy(files.read(recorded("zip64.npz")):find("PK\6\6", 1, true))
    for _, name in ipairs { "stored.npz", "deflated.npz", "zip64.npz" } do
      local loaded = load(name)
      files.identical(archived(), loaded, name)
      assert.equal(device, loaded.a.device)
    end
    assert.same({}, load("none.npz"))
    files.identical({ zeros = tocha.zeros(1 << 19) }, load("zeros.npz"))
    files.identical({ ["data/a"] = files.sample("float32") }, load("rezipped.npz"))
  end)

  it("are written as archives, which `compress` deflates", function()
    local tensors, path = archived(), scratch.folder .. "/ours.npz"
    tensors.zeros, tensors["__MACOSX/a"] = tocha.zeros(10000), tocha.ones(1)
    tocha.save(tocha.to(tensors, device), path)
    files.identical(tensors, tocha.load(path))
    assert.truthy(files.read(path):find("a.npy" .. files.read(recorded("float32.npy")), 1, true))
    tocha.save(tocha.to(tensors, device), path, { compress = true })
    files.identical(tensors, tocha.load(path))
    assert.is_true(#files.read(path) < 1000)
    tocha.save({}, path)
    assert.equal(files.read(recorded("none.npz")), files.read(path))
  end)
end)

describe("a .npy file", function()
  local scratch = require("spec.support.scratch")()
  local function refuses(bytes, ...) files.refuses(scratch.write("bad.npy", bytes), ...) end

  it("is read with the headers of Python 2 and of other writers", function()
    for _, header in ipairs {
      "{u'descr': u'<i2', u'fortran_order': False, u'shape': (1L, 2L)}",
      '{"shape":(1,2,),"fortran_order":True,"descr":"i2"}',
      "{ 'descr' : '=i2' ,\r\n\t'fortran_order' : False , 'shape' : ( 1 , 2 ) , }   \r\n",
    } do
      local path = scratch.write("other.NPY", npy(header, ("<i2i2"):pack(-1, 300)))
      files.identical(tocha.tensor({ { -1, 300 } }):short(), tocha.load(path))
    end
  end)

  it("of complex numbers loads, with each part in either order of bytes", function()
    files.identical(tocha.zeros(2, { dtype = "complex64" }), tocha.load(recorded("complex.npy")))
    local path = scratch.write("swapped.npy", npy_of(">c8", "(1,)", (">ff"):pack(1.5, -2)))
    assert.is_true(tocha.load(path):item() == tocha.complex(1.5, -2))
  end)

  it("of a dtype that tocha lacks is refused with what to do", function()
    files.refuses(recorded("objects.npy"), "|O holds Python objects", "pickle")
    files.refuses(recorded("fields.npy"), "structured")
    files.refuses(recorded("text.npy"), "<U2 holds text")
    refuses(npy_of("<c32", "()"), "<c32 is a complex dtype")
    files.refuses(recorded("dates.npy"), "dates")
    refuses(npy_of("<V2", "()", "12"), "bfloat16")
    refuses(npy_of("", "()"), "unknown")
  end)

  it("is refused by its fault, and not for want of memory, when its header lies", function()
    refuses(npy_of("<f8", "(1048576, 1048576, 1024)", "data"), "cut short", "{1048576, 1048576, 1024}")
    refuses(npy_of("<f8", "(0, 4294967296, 4294967296)"), "cannot hold")
    refuses(npy_of("<f8", "(99999999999999999999,)"), "expected a size")
    refuses("\x93NUMPY\2\0\xff\xff\xff\xff{}", "ends inside its header")
    refuses("\x93NUMPY\2\0" .. ("<s4"):pack((" "):rep(1048577)), "the limit is 1048576")
  end)

  it("is refused when its header is damaged", function()
    refuses("\x93NUMPY\4\0\0\0\0\0", "version 4.0")
    refuses(npy_of("|u1", "(-1,)"), 'expected a size at "-1,)')
    refuses(npy_of("|u1", "(" .. ("1, "):rep(17) .. ")", "1"), "16 dimensions")
    refuses(npy("{'descr': '|u1', 'shape': ()}", "1"), 'no "fortran_order"')
    refuses(npy("{'shape': (), 'shape': ()}"), "repeated")
    refuses(npy("{'descr': __import__('os')}"), "expected a string")
    refuses(npy("{'fortran_order': 0}"), "True or False")
  end)

  it("is refused at every length that it can be cut to, and when a second array follows", function()
    local whole = files.read(recorded("version-2.npy"))
    for length = 0, #whole - 1 do
      refuses(whole:sub(1, length), length < 6 and "not a .npy file" or "cut short")
    end
    refuses(whole .. whole, "goes on for 152 bytes", "savez")
  end)
end)

describe("a .npz file", function()
  local scratch = require("spec.support.scratch")()
  local function refuses(bytes, ...) files.refuses(scratch.write("bad.npz", bytes), ...) end

  --- An archive whose directory lists one member `copies` times, with the size that it is told.
  local function lying_archive(member, deflated, size, copies)
    local gzip = scratch.gzip(member)
    local data = deflated and gzip:sub(11, -9) or member
    local fields = ("<I2I2I2I4c4I4I4I2I2"):pack(
      20,
      0,
      deflated and 8 or 0,
      0x210000,
      gzip:sub(-8, -5),
      #data,
      size,
      5,
      0
    )
    local body, directory = "PK\3\4" .. fields .. "1.npy" .. data, ""
    for i = 1, copies do
      directory = directory .. "PK\1\2\20\0" .. fields .. ("\0"):rep(14) .. i .. ".npy"
    end
    return body .. directory .. ("<c8I2I2I4I4I2"):pack("PK\5\6", copies, copies, #directory, #body, 0)
  end

  it("is refused, with the member's name, when that is no array that tocha can read", function()
    files.refuses(recorded("notes.npz"), "notes.txt: not a .npy file")
    files.refuses(recorded("bzip2.npz"), "a.npy: ", "method 12")
    files.refuses(recorded("twice.npz"), "a: ", "two arrays")
    local objects = files.read(recorded("objects.npy"))
    refuses(lying_archive(objects, true, #objects, 1), "1.npy: the dtype |O")
  end)

  it("is not written with a name that would unpack outside its folder, or would not load", function()
    local path = scratch.write("kept.npz", "old")
    for _, name in ipairs { "../x", "a/../../x", "/etc/x", "..\\x", "\\x", "C:\\x", "c:/x", "__MACOSX/._x" } do
      helpers.fails(function() tocha.save({ [name] = tocha.ones(1) }, path) end, name, "rename it")
    end
    assert.equal("old", files.read(path))
    local harmless =
      { ["W:0"] = tocha.ones(1), ["a..b/..c"] = tocha.ones(2), [".."] = tocha.ones(3), [""] = tocha.ones(4) }
    tocha.save(harmless, path)
    files.identical(harmless, tocha.load(path))
  end)

  it("is refused when a bit of its data has changed, or its end is missing", function()
    local whole = files.read(recorded("stored.npz"))
    refuses(whole:gsub(("<f"):pack(100), ("<f"):pack(101)), "a.npy: ", "CRC")
    refuses(whole:sub(1, -30), "cut short")
    refuses("", "not a .npz file: it is empty")
  end)

  it("is refused when its members lie about their sizes, or share their bytes", function()
    local member = npy_of("|u1", "(1000,)", ("x"):rep(1000))
    assert.equal(1000, tocha.load(scratch.write("true.npz", lying_archive(member, true, #member, 1)))["1"]:numel())
    refuses(lying_archive(member, true, 1 << 31, 1), "cannot hold")
    refuses(lying_archive(member, false, #member + 1, 1), "cannot hold")
    refuses(lying_archive(member, false, #member, 9), "more bytes than it has")
    refuses(lying_archive(member .. "x", true, #member, 1), "damaged")
    refuses(lying_archive(member:sub(1, -2), true, #member, 1), "damaged")
  end)

  helpers.with_gpus(1, "that declares much and holds little", function(gpu)
    it("is refused before the tensor is allocated", function()
      local header = npy_of("|u1", "(50000000,)")
      local noise = tocha.randint(0, 256, { 60000 }, { dtype = "uint8" }):tobytes()
      local path = scratch.write("lying.npz", lying_archive(header .. noise, true, #header + 50000000, 1))
      tocha.cuda.reset_peak_memory_stats(gpu)
      helpers.fails(function() tocha.load(path, { device = gpu }) end, path, "damaged")
      assert.is_true(tocha.cuda.max_memory_allocated(gpu) < 1000000)
    end)
  end)
end)
