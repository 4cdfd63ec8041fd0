local embedder = require "spec.embedder"
local helpers = require "spec.support.helpers"
local support = require "spec.host.support"
local tocha = require "tocha"

local floats, on_loan = support.floats, support.on_loan

--- DLPack's type code and bits.
local TYPES = {
  bool = { 6, 8 },
  uint8 = { 1, 8 },
  int8 = { 0, 8 },
  int16 = { 0, 16 },
  int32 = { 0, 32 },
  int64 = { 0, 64 },
  float16 = { 2, 16 },
  bfloat16 = { 4, 16 },
  float32 = { 2, 32 },
  float64 = { 2, 64 },
  complex64 = { 5, 64 },
  complex128 = { 5, 128 },
}

local function import(values, fields, legacy, flags)
  return embedder.from_dlpack(embedder.produce(support.view(values, fields), legacy), legacy, flags)
end

local function exported(t, legacy, flags)
  local tensor = embedder.to_dlpack(t, legacy, flags)
  local fields = embedder.inspect(tensor, legacy)
  embedder.delete(tensor, legacy)
  return fields
end

for kind, legacy in pairs { ["versioned DLPack"] = false, ["legacy DLPack"] = true } do
  helpers.each_device(kind, function(device)
    it("describes a strided tensor of each dtype, which comes back over the same memory", function()
      for dtype, type in pairs(TYPES) do
        local whole = tocha.tensor({ { 0, 1, 0 }, { 1, 1, 0 } }):to(device, dtype)
        local t = whole[{ {}, { 2, 3 } }].T
        assert.same({
          major = not legacy and 1 or nil,
          flags = not legacy and 0 or nil,
          data = embedder.check(whole).data + type[2] // 8,
          device_type = device == "cpu" and 1 or 2,
          device_id = tonumber(device:match("%d")) or 0,
          code = type[1],
          bits = type[2],
          lanes = 1,
          shape = { 2, 2 },
          strides = { 1, 3 },
        }, exported(t, legacy))
        local back = embedder.from_dlpack(embedder.to_dlpack(t, legacy), legacy)
        helpers.same(t, back)
        back:zero_()
        assert.same({ device, false }, { back.device, whole[{ {}, { 2, 3 } }]:any() })
      end
    end)

    it("carries empty and 0-d tensors", function()
      for _, t in ipairs { tocha.zeros(0, 2):to(device), tocha.tensor(3):to(device) } do
        helpers.same(t, embedder.from_dlpack(embedder.to_dlpack(t, legacy), legacy))
      end
      assert.equal(0, exported(tocha.zeros(0, 2):to(device), legacy).data)
    end)
  end)

  describe(kind, function()
    after_each(function() assert.equal(0, on_loan()) end)

    it("imports with no strides, with an offset, and from pinned memory", function()
      helpers.same({ { 2, 3 }, { 4, 5 } }, import({ 1, 2, 3, 4, 5 }, { shape = { 2, 2 }, byte_offset = 4 }, legacy))
      helpers.same({ 1, 3 }, import({ 1, 2, 3 }, { shape = { 2 }, strides = { 2 }, device_type = 3 }, legacy))
    end)

    it("keeps exported memory until the deleter runs", function()
      local t = import({ 1, 2 }, {}, legacy)
      local tensor = embedder.to_dlpack(t, legacy)
      t:free()
      assert.same({ 1, floats(1, 2) }, { on_loan(), embedder.read(embedder.inspect(tensor, legacy).data, 8) })
      embedder.delete(tensor, legacy)
      assert.equal(0, embedder.on_loan())
    end)

    it("deletes what it refuses", function()
      for text, fields in pairs {
        ["type code 5 with 32 bits"] = { code = 5, bits = 32 },
        ["type code 1 with 32 bits"] = { code = 1 },
        ["4 lanes"] = { lanes = 4 },
        ["type 10 is neither"] = { device_type = 10 },
        ["device -1"] = { device_type = 2, device_id = -1 },
        ["run backwards"] = { strides = { -1 }, byte_offset = 4 },
        ["not aligned"] = { shape = { 1 }, byte_offset = 1 },
      } do
        helpers.fails(function() import({ 1, 2 }, fields, legacy) end, text)
        assert.equal(0, embedder.on_loan())
      end
      helpers.fails(function() embedder.from_dlpack(nil, legacy) end, "NULL")
    end)

    it("imports as read-only on request", function()
      helpers.fails(function() import({ 1 }, {}, legacy, embedder.READ_ONLY):zero_() end, "read-only")
    end)

    it("does not drop a gradient silently", function()
      helpers.fails(function() embedder.to_dlpack(tocha.ones(1, { requires_grad = true }), legacy) end, ":detach()")
    end)
  end)
end

describe("DLPack", function()
  after_each(function() assert.equal(0, on_loan()) end)

  it("passes on that memory is read-only, where it can", function()
    local t = import({ 1 }, { flags = 1 })
    helpers.fails(function() t:zero_() end, "read-only")
    assert.same({ 1, 1 }, { exported(t).flags, exported(tocha.ones(1), false, embedder.READ_ONLY).flags })
    helpers.fails(function() exported(t, true) end, "legacy DLPack cannot say")
    assert.same({ 1 }, exported(t, true, embedder.READ_ONLY).shape)
  end)

  it("takes a later minor version, and deletes a later major one", function()
    helpers.same({ 1 }, import({ 1 }, { minor = 99 }))
    helpers.fails(function() import({ 1 }, { major = 2 }) end, "DLPack 2.0")
  end)
end)
