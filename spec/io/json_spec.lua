local files = require "spec.support.files"
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

describe("read_json", function()
  local scratch = require("spec.support.scratch")()

  local function read(text) return tocha.io.read_json(scratch.write("a.json", text)) end

  it("gives tables, strings, booleans and null", function()
    local value = read '{"a": [1, null, true, false], "b": {"é\\ud83d\\ude00": "x\\u0000y"}, "": []}'
    assert.same({ a = { 1, tocha.io.null, true, false }, b = { ["é😀"] = "x\0y" }, [""] = {} }, value)
    assert.same({ "null", "text", false }, { tostring(read "null"), read '\xef\xbb\xbf"text"\r\n', read "false" })
  end)

  it("keeps integers apart from floats", function()
    local numbers = read "[9223372036854775807, -9223372036854775808, 1.0, 1e2, 0.1]"
    for i, expected in ipairs { math.maxinteger, math.mininteger, 1.0, 100.0, 0.1 } do
      assert.same({ expected, math.type(expected) }, { numbers[i], math.type(numbers[i]) })
    end
  end)

  it("makes a float of only the integers that int64 cannot hold", function()
    local digits = "1000000000000000019884624838656"
    local value = read(('[%s, -%s, "\\" %s", 0.%s, 9223372036854775807]'):format(digits, digits, digits, digits))
    assert.same({ 1e30, -1e30, '" ' .. digits, 0.1, math.maxinteger }, value)
  end)

  it("names the line and column of a fault", function()
    for text, cause in pairs {
      ['{\n "a": 1,\n}'] = "line 3, column 1: not valid JSON",
      ['{"a": 1, "a": 2}'] = "duplicate object key",
      ["[1e999]"] = "line 1, column 6",
      ["{}\n{}"] = "line 2, column 1",
      [""] = "line 1, column 1",
      ["\xff\xfe1\0"] = "UTF-16",
      [("["):rep(100000)] = "depth",
    } do
      helpers.fails(function() read(text) end, "read_json: ", "a.json: ", cause)
    end
  end)
end)

helpers.each_device("a sharded checkpoint", function(device)
  local scratch = require("spec.support.scratch")()
  local a, b, c = tocha.ones(2), tocha.range(1, 3), tocha.eye(2)

  local function load(map, options)
    tocha.save({ a = a, c = c, unlisted = a }, scratch.folder .. "/1.safetensors")
    tocha.save({ b = b }, scratch.folder .. "/2.safetensors")
    tocha.save({ a = { a } }, scratch.folder .. "/nested.safetensors")
    options = options or {}
    options.device = device
    return tocha.load(scratch.write("m.safetensors.index.json", ('{"weight_map": %s}'):format(map)), options)
  end

  it("loads what its index lists", function()
    local loaded = load '{"a": "1.safetensors", "b": "2.safetensors", "c": "1.safetensors"}'
    files.identical({ a = a, b = b, c = c }, loaded)
    assert.equal(device, loaded.b.device)
  end)

  it("opens only the shards that hold the keys", function()
    local map = '{"a": "1.safetensors", "b": "absent.safetensors"}'
    files.identical({ a = a:half() }, load(map, { keys = "a", dtype = "float16" }))
    helpers.fails(function() load(map) end, "absent.safetensors: ")
    helpers.fails(function() load(map, { keys = "c" }) end, 'no key "c"; its keys are "a", "b"')
  end)

  it("refuses an index that is wrong, or leads out of its folder", function()
    for map, cause in pairs {
      ['{"a": "../1.safetensors"}'] = "own folder",
      ['{"a": "' .. scratch.folder .. '/1.safetensors"}'] = "own folder",
      ['{"a": "1.safetensors\\u0000"}'] = "the name of a file",
      ['{"a": 1}'] = "the name of a file",
      ['{"a": "model.bin"}'] = "not a .safetensors file",
      ['{"a": "2.safetensors"}'] = '2.safetensors: the file has no key "a"',
      ['{"a": "nested.safetensors"}'] = "only tensors under names",
      ["[]"] = "read_json",
    } do
      helpers.fails(function() load(map) end, cause)
    end
  end)
end)
