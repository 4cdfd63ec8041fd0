local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local assert_close, fails = tocha.testing.assert_close, helpers.fails

helpers.each_device("assert_close", function(device)
  local function T(data, dtype) return tocha.tensor(data, { device = device, dtype = dtype }) end

  it("allows PyTorch's tolerance for each dtype, and no more", function()
    for dtype, pair in pairs {
      float16 = { 1000.5, 1002 },
      bfloat16 = { 1008, 1024 },
      float32 = { 1000.001, 1000.002 },
      float64 = { 1000.00009, 1000.0002 },
      int32 = { 1000, 1001 },
    } do
      assert_close(T(pair[1], dtype), T(1000, dtype))
      fails(function() assert_close(T(pair[2], dtype), T(1000, dtype)) end, "1 of 1 elements differ")
    end
    fails(function() assert_close(T { (1 << 60) + 1 }, T { 1 << 60 }) end, "absolute difference: 1 at {1}")
    assert_close(T { 1.5 }, T { 1.0 }, { rtol = 0, atol = 0.5 })
    assert_close(T {}, T {})
  end)

  it("says where and by how much", function()
    fails(
      function() assert_close(T { { 1.0, 103 }, { 2, 4 } }:requires_grad_(), T { { 1.0, 100 }, { 1, 4 } }) end,
      "testing_spec.lua:",
      "assert_close: 2 of 4 elements differ",
      "absolute difference: 3 at {1, 2}, where it is 103.0 and 100.0 was expected (up to 1e-05",
      "relative difference: 1 at {2, 1}"
    )
    fails(function() assert_close(T { true, false }, T { true, true }) end, "at {2}, where it is false")
  end)

  it("takes an infinity for itself alone, and NaN for itself on request", function()
    assert_close(T { tocha.inf, tocha.nan }, T { tocha.inf, tocha.nan }, { equal_nan = true })
    fails(function() assert_close(T { 1, tocha.nan }, T { 1, tocha.nan }) end, "nan at {2}")
    fails(function() assert_close(T { 1e30 }, T { tocha.inf }) end, "inf at {1}")
  end)

  it("checks the shape, and unless told not to, the dtype and the device", function()
    fails(function() assert_close(T { 1, 1 }, T { 1 }) end, "the shape is {2}, but {1} was expected")
    fails(function() assert_close(T { 1 }, T { 1.0 }) end, "the dtype is int64")
    assert_close(T { 1 }, tocha.ones(1), { check_dtype = false, check_device = false })
    if device ~= "cpu" then fails(function() assert_close(T { 1.0 }, tocha.ones(1)) end, "the device is " .. device) end
    local square = T { { 1, 1 }, { 1, 1 } }
    fails(function() assert_close(square.T, square, { check_stride = true }) end, "the stride is {1, 2}")
  end)

  it("compares numbers, Lua data with a tensor, and tables key by key", function()
    assert_close({ a = { 0.1 + 0.2, T { 0.1 } }, name = "x" }, { a = { 0.3, { 0.1 } }, name = "x" })
    fails(function() assert_close(1.000001, 1) end, "1e-06")
    fails(function() assert_close({ a = { 1, T { 2 } } }, { a = { 1, T { 3 } } }) end, "in actual.a[2], 1 of 1")
    fails(function() assert_close({ 1 }, { 1, 2 }) end, "in actual[2], it is nil")
    fails(function() assert_close({ 1, x = false }, { 1 }) end, "in actual.x, it is false")
  end)

  it("takes a message, and refuses half a tolerance or nothing to compare", function()
    fails(function() assert_close(1, 2, { msg = "loss" }) end, "assert_close: loss")
    fails(function() assert_close(1, 2, { msg = string.upper }) end, "ELEMENTS DIFFER")
    fails(function() assert_close(1, 1, { rtol = 0.1 }) end, "both rtol and atol")
    fails(function() assert_close(T(1).grad, nil) end, "actual is missing")
  end)
end)
