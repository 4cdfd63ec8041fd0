local helpers = require "spec.support.helpers"
local tocha = require "tocha"

-- TF32 rounds this to 1.
local FINE = 1 + 2 ^ -14

local function product(device, dtype)
  local a = tocha.full({ 2, 64, 64 }, FINE, { device = device, dtype = dtype })
  local eye = tocha.eye(64, { device = device, dtype = dtype })
  return { a[1]:matmul(eye)[1][1], a:bmm(eye:expand(2, 64, 64))[{ 2, 1, 1 }] }
end

local function convolution(device)
  local image = tocha.full({ 1, 8, 5, 5 }, FINE, { device = device })
  local weight = tocha.zeros(8, 8, 3, 3, { device = device })
  weight[{ 1, 1, 1, 1 }] = 1
  return tocha.nn.functional.conv2d(image, weight)[{ 1, 1, 1, 1 }]
end

describe("the precision of float32 products", function()
  after_each(function() tocha.set_float32_matmul_precision("highest") end)

  it("starts as the highest, and takes PyTorch's three names", function()
    assert.equal("highest", tocha.get_float32_matmul_precision())
    for _, name in ipairs { "high", "medium" } do
      tocha.set_float32_matmul_precision(name)
      assert.equal(name, tocha.get_float32_matmul_precision())
    end
    helpers.fails(function() tocha.set_float32_matmul_precision("low") end, '"highest", "high" or "medium"', "low")
    assert.equal("medium", tocha.get_float32_matmul_precision())
  end)

  helpers.each_device("at the highest", function(device)
    it("keeps every bit", function() assert.same({ FINE, FINE }, product(device)) end)
  end)

  it("changes nothing on the CPU", function()
    tocha.set_float32_matmul_precision("medium")
    assert.same({ FINE, FINE }, product("cpu"))
  end)

  helpers.with_gpus(1, "on a GPU", function(gpu)
    it("is TF32's at worst while it is lowered, and whole again afterwards", function()
      for _, name in ipairs { "high", "highest" } do
        tocha.set_float32_matmul_precision(name)
        -- A library may decline TF32 for small work, and a convolution by transforms rounds in the last places.
        local tolerance = name == "high" and 2 ^ -8 or 2 ^ -18
        helpers.close({ FINE, FINE }, product(gpu), tolerance)
        helpers.close(FINE, convolution(gpu), tolerance)
        assert.same({ FINE, FINE }, product(gpu, "float64"))
      end
    end)

    it("is TF32's in a large product when it is lowered, if the GPU has that", function()
      tocha.set_float32_matmul_precision("high")
      local result = tocha.full({ 512, 512 }, FINE):to(gpu):matmul(tocha.eye(512):to(gpu))
      assert.equal(tocha.cuda.get_device_properties(gpu).major >= 8 and 1 or FINE, result[{ 1, 1 }])
    end)
  end)

  helpers.with_standin("on a GPU", function(standin, gpu)
    it("allows TF32 in products and convolutions, for as long as it is lowered", function()
      for _, name in ipairs { "highest", "high", "medium", "highest" } do
        tocha.set_float32_matmul_precision(name)
        local want = name == "highest" and FINE or 1
        assert.same({ want, want }, product(gpu))
        assert.equal(want, convolution(gpu))
        assert.same({ FINE, FINE }, product(gpu, "float64"))
        assert.equal(want == 1 and 2 or 0, standin.count(product, gpu).tensor_core_products)
      end
    end)

    it("leaves halves free to use tensor cores", function()
      for _, dtype in ipairs { "float16", "bfloat16" } do
        assert.equal(2, standin.count(product, gpu, dtype).tensor_core_products)
      end
    end)

    it("gives bfloat16 to cuBLAS on a GPU that has no tensor cores for it", function()
      local source = [[
        local x = require("tocha").ones(3, 3, {device = "cuda", dtype = "bfloat16"})
        print(x:matmul(x)[1][1], require("standin").counters().blas_calls)]]
      assert.equal("3.0\t1\n", helpers.output_of(source, { STANDIN_CAPABILITY = "75" }))
    end)

    it("changes nothing on a GPU that has no TF32", function()
      local source = [[
        local tocha = require "tocha"
        tocha.set_float32_matmul_precision("high")
        local x = tocha.full({2, 2}, 1 + 2 ^ -14):cuda()
        print(x:matmul(tocha.eye(2):cuda()) == x)]]
      assert.equal("true\n", helpers.output_of(source, { STANDIN_CAPABILITY = "75" }))
    end)
  end)
end)
