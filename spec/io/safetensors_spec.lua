local files = require "spec.support.files"
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local RECORDED = files.recorded("safetensors/dtypes.safetensors")

local function recorded_tensors()
  local tensors = { scalar = tocha.tensor(2.5), ['empty "ü"'] = tocha.zeros(0, 3) }
  for _, dtype in ipairs(helpers.dtypes) do
    tensors[dtype] = files.sample(dtype)
  end
  return tensors
end

local function entry(name, dtype, shape, offsets)
  return ('"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%s]}'):format(name, dtype, shape, offsets)
end

local function file_of(entries, data) return ("<s8"):pack("{" .. table.concat(entries, ",") .. "}") .. (data or "") end

helpers.each_device("a .safetensors file", function(device)
  local scratch = require("spec.support.scratch")()
  local function load(bytes) return tocha.load(scratch.write("x.safetensors", bytes), { device = device }) end

  it("of the safetensors package gives its tensors", function()
    local loaded = tocha.load(RECORDED, { device = device })
    files.identical(recorded_tensors(), loaded)
    for _, t in pairs(loaded) do
      assert.equal(device, t.device)
    end
  end)

  it("of a flat table has the bytes that the safetensors package writes", function()
    local path = scratch.folder .. "/ours.safetensors"
    tocha.save(tocha.to(recorded_tensors(), device), path)
    assert.equal(files.read(RECORDED), files.read(path))
  end)

  it("loads with empty tensors, data that are not aligned, and entries in any order", function()
    local loaded = load(file_of({
      entry("c", "F64", "1", "1,9"),
      entry("none", "F32", "4,0", "1,1"),
      entry("a", "U8", "", "0,1"),
      entry("last", "I64", "0", "9,9"),
    }, ("<Bd"):pack(7, 0.1)))
    helpers.same({ 7, { 0.1 } }, { loaded.a:item(), loaded.c:totable() })
    helpers.same({ { 4, 0 }, { 0 } }, { loaded.none.shape, loaded.last.shape })
  end)

  it("loads with metadata that are null or another program's, and with white space", function()
    for _, metadata in ipairs { "null", '{"note":"a\\u0000b"}' } do
      local header = ' { "__metadata__" : ' .. metadata .. ",\n" .. entry("\\u00e9", "I8", "1", "0,1") .. "}\n  "
      files.identical({ ["é"] = tocha.tensor({ -1 }):char() }, load(("<s8"):pack(header) .. "\xff"))
    end
  end)

  it(
    "gives true for a bool byte other than 0",
    function() assert.equal("\0\1\1\1", load(file_of({ entry("b", "BOOL", "4", "0,4") }, "\0\1\2\xff")).b:tobytes()) end
  )
end)

describe("a .safetensors file", function()
  local scratch = require("spec.support.scratch")()
  local function refuses(bytes, ...) files.refuses(scratch.write("bad.safetensors", bytes), ...) end

  it("is refused when ranges overlap, leave a gap or do not fill it", function()
    local a = entry("a", "U8", "4", "0,4")
    refuses(file_of({ a, entry("b", "U8", "4", "2,6") }, "123456"), '"b" overlaps "a"')
    refuses(file_of({ a, entry("b", "U8", "4", "0,4") }, "1234"), "overlaps")
    refuses(file_of({ a, entry("b", "U8", "1", "6,7") }, "1234567"), '"b" follows 2 bytes')
    refuses(file_of({ a }, "12345"), "goes on for 1 bytes")
    refuses(file_of({ a }, "123"), "cut short", '"a" ends at byte 4')
  end)

  it("is refused by its fault, and not for want of memory, when it declares terabytes", function()
    refuses(file_of({ entry("a", "U8", 1 << 50, "0," .. (1 << 50)) }, "1"), "cut short")
    refuses(file_of({ entry("a", "F32", "1048576,1048576,1024", "0,4") }, "1234"), "{1048576, 1048576, 1024}")
    refuses(file_of { entry("a", "U8", "4294967296,4294967296", "0,0") }, "not the size")
    refuses(file_of { entry("a", "U8", "0,4294967296,4294967296", "0,0") }, "not the size")
    refuses(("<I8"):pack(1 << 50) .. "{}", "not a safetensors file")
    refuses(("<I8"):pack(100000001) .. "{}", "the limit is 100000000")
    refuses(("<I8"):pack(100000000) .. "{}", "cut short")
  end)

  it("is refused at every length that it can be cut to", function()
    local whole = files.read(RECORDED)
    for length = 0, #whole - 1 do
      refuses(whole:sub(1, length), length < 8 and "not a safetensors file" or "cut short")
    end
  end)

  it("is refused, with the tensor's name, when an entry is wrong", function()
    refuses(file_of({ entry("w", "X64", "1", "0,8") }, "12345678"), '"w" has the dtype X64', "{keys =")
    refuses(file_of { '"a":7' }, '"a" has no dtype')
    for _, shape in ipairs { "-1", "1.0", '"1"', ("1,"):rep(16) .. "1" } do
      refuses(file_of({ entry("a", "U8", shape, "0,1") }, "1"), '"a" needs a shape')
    end
    for _, offsets in ipairs { "1,0", "-1,0", "0", "0,1,2" } do
      refuses(file_of({ entry("a", "U8", "1", offsets) }, "1"), '"a" needs data_offsets')
    end
    refuses(file_of { '"\\u001b[2J' .. ("x"):rep(5000) .. '":7' }, '"\\x1b[2Jxx', 'x..." has no dtype')
  end)

  it("is refused when its header is not a JSON object", function()
    refuses(file_of { entry("a", "U8", "0", "0,0"), entry("a", "U8", "0", "0,0") }, 'has "a" twice')
    refuses(file_of { '"a":' }, "not valid JSON at its byte 6")
    refuses(file_of { '"a":' .. ("["):rep(100000) }, "depth")
    for _, text in ipairs { " []", "{", "{}x", "{}\0", "{1:2}", '{"a" 1}', '{"a\\u0000":1}', '{"__metadata__":1,}' } do
      refuses(("<s8"):pack(text), "not valid JSON")
    end
  end)

  it("is read in shares that may start and end inside any tensor", function()
    local tensors, path = {}, scratch.folder .. "/many.safetensors"
    for i = 1, 600 do
      tensors["t" .. i] = tocha.randint(0, 256, { i % 100 == 0 and 1000003 or i % 7 }, { dtype = "uint8" })
    end
    tocha.save(tensors, path)
    local threads = tocha.get_num_threads()
    finally(function() tocha.set_num_threads(threads) end)
    for _, count in ipairs { 1, 3 } do
      tocha.set_num_threads(count)
      files.identical(tensors, tocha.load(path))
    end
  end)
end)
