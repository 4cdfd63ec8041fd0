local helpers = require "spec.support.helpers"
local tocha = require "tocha"

describe("finfo", function()
  for _, dtype in ipairs { "float16", "bfloat16", "float32", "float64" } do
    it("gives the limits at which " .. dtype .. " rounds and overflows", function()
      local info = tocha.finfo(dtype)
      local values = { info.max, info.min, info.max * (1 + info.eps), 1 + info.eps, 1 + info.eps / 2 }
      local rounded = { info.max, -info.max, math.huge, 1 + info.eps, 1 }
      assert.same(rounded, tocha.tensor(values, { dtype = dtype }):tolist())
      local least = info.tiny * info.eps
      assert.same({ least, 0 }, tocha.tensor({ least, least / 2 }, { dtype = dtype }):tolist())
      assert.equal(8 * tocha.zeros(1, { dtype = dtype }):element_size(), info.bits)
    end)
  end

  it("takes the default dtype, and no integers", function()
    assert.same(tocha.finfo "float32", tocha.finfo())
    helpers.fails(function() tocha.finfo "int8" end, "finfo", "iinfo takes integers")
  end)
end)

it("iinfo gives the limits of integers, and of nothing else", function()
  assert.same({ dtype = "uint8", bits = 8, min = 0, max = 255 }, tocha.iinfo "uint8")
  assert.same({ dtype = "int16", bits = 16, min = -32768, max = 32767 }, tocha.iinfo "int16")
  assert.same({ dtype = "int64", bits = 64, min = math.mininteger, max = math.maxinteger }, tocha.iinfo "int64")
  helpers.fails(function() tocha.iinfo "bool" end, "iinfo", "integer dtype")
end)

it("Tensor makes the default dtype, and newaxis alone is a key", function()
  local t = tocha.Tensor { 1, 2 }
  assert.equal("float32", t.dtype)
  assert.same({ { 1, 2 } }, t[tocha.newaxis]:tolist())
end)

it("result_type and promote_types foretell the dtype of a sum", function()
  local bytes = tocha.ones(1, { dtype = "uint8" })
  for _, other in ipairs { 2, 0.5, tocha.tensor(2), tocha.ones(1, { dtype = "int8" }) } do
    assert.equal((bytes + other).dtype, tocha.result_type(bytes, other))
  end
  assert.equal("float32", tocha.promote_types("float16", "bfloat16"))
end)

it("inference_mode records nothing, and initial_seed gives the last seed", function()
  assert.is_false(tocha.inference_mode(tocha.is_grad_enabled))
  tocha.manual_seed(12)
  tocha.rand(3)
  assert.equal(12, tocha.initial_seed())
end)
