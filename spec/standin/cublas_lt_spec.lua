local gpu = require "spec.standin.gpu"
local support = require "spec.cuda.support"

local INVALID_VALUE, FLOAT, BFLOAT, COMPUTE_32F = 7, 0, 14, 68
local TRANSA, TRANSB, EPILOGUE, BIAS_POINTER, WITH_BIAS = 3, 4, 7, 8, 4
local WORKSPACE, SCHEMES, ALIGNMENT_A, ALIGNMENT_D, IN_COMPUTE_TYPE = 1, 3, 5, 8, 2
local ONE, ZERO = string.pack("f", 1), string.pack("f", 0)

gpu.describe("the stand-in's cuBLASLt", function()
  local function set(kind, object, attribute, format, value)
    gpu.call(
      "cublasLt" .. kind .. "SetAttribute",
      object,
      attribute,
      string.pack(format, value),
      string.packsize(format)
    )
  end

  --- Finds an algorithm for {2, depth} times {depth, 1}, and gives a function that makes a call's arguments.
  local function plan(type, depth, bias, schemes)
    local handle, operation = gpu.get "cublasCreate_v2", gpu.get("cublasLtMatmulDescCreate", COMPUTE_32F, FLOAT)
    local preference, choice = gpu.get "cublasLtMatmulPreferenceCreate", gpu.foreign.buffer(96)
    set("MatmulDesc", operation, EPILOGUE, "I4", WITH_BIAS)
    set("MatmulDesc", operation, BIAS_POINTER, "j", bias)
    set("MatmulPreference", preference, WORKSPACE, "j", 1 << 20)
    if schemes then set("MatmulPreference", preference, SCHEMES, "I4", schemes) end
    local function layout(rows, columns) return gpu.get("cublasLtMatrixLayoutCreate", type, rows, columns, rows) end
    local a, b, c = layout(2, depth), layout(depth, 1), layout(2, 1)
    gpu.call(
      "cublasLtMatmulAlgoGetHeuristic",
      handle,
      operation,
      a,
      b,
      c,
      c,
      preference,
      1,
      choice,
      gpu.foreign.buffer(4)
    )
    return function(x, y, out, workspace, size)
      return "cublasLtMatmul",
        handle,
        operation,
        ONE,
        x,
        a,
        y,
        b,
        ZERO,
        out,
        c,
        out,
        c,
        choice,
        workspace or 0,
        size or 0,
        0
    end
  end

  it("adds a bias to each row, and holds the caller to the alignment that it promised", function()
    local a, b, out = gpu.upload("f", { 1, 2, 3, 4, 0 }), gpu.upload("f", { 1, 10 }), gpu.alloc(8)
    local arguments = plan(FLOAT, 2, gpu.upload("f", { 100, 200 }))
    gpu.call(arguments(a, b, out))
    assert.same({ 131, 242 }, gpu.download("f", out, 2))
    gpu.refuses(INVALID_VALUE, "alignment", arguments(a + 4, b, out))
  end)

  it("needs its workspace, and rounds partial sums unless that is ruled out", function()
    local a = gpu.upload_halves("bf16", gpu.list(128, function() return 1 end))
    local b = gpu.upload_halves("bf16", gpu.list(64, function(i) return ({ [0] = 256, 1, [63] = -256 })[i] or 0 end))
    local bias, out, workspace = gpu.upload_halves("bf16", { 0, 0 }), gpu.alloc(4), gpu.alloc(1024)
    gpu.refuses(INVALID_VALUE, "workspace", plan(BFLOAT, 64, bias)(a, b, out))
    gpu.call(plan(BFLOAT, 64, bias)(a, b, out, workspace, 1024))
    assert.same({ 0 }, gpu.download("I2", out, 1))
    gpu.call(plan(BFLOAT, 64, bias, IN_COMPUTE_TYPE)(a, b, out, workspace, 1024))
    assert.same({ 0x3F80 }, gpu.download("I2", out, 1))
  end)

  it("takes the sizes of attributes that NVIDIA's library takes, and no others", function()
    local function statuses(library)
      local function call(name, ...)
        return gpu.foreign.call(assert(gpu.foreign.symbol(library, "cublasLt" .. name)), ...)
      end
      local found, place = {}, gpu.foreign.buffer(8)
      for kind, attributes in pairs {
        MatmulDesc = { TRANSA, TRANSB, EPILOGUE, BIAS_POINTER },
        MatmulPreference = { WORKSPACE, SCHEMES, ALIGNMENT_A, ALIGNMENT_D },
      } do
        assert.equal(0, call(kind .. "Create", place, COMPUTE_32F, FLOAT))
        local object = string.unpack("j", gpu.foreign.peek(place, 8))
        for _, attribute in ipairs(attributes) do
          for _, size in ipairs { 4, 8 } do
            local value = string.pack("j", attribute <= TRANSB and 1 or 4)
            found[table.concat({ kind, attribute, size }, " ")] =
              call(kind .. "SetAttribute", object, attribute, value, size)
          end
        end
        assert.equal(0, call(kind .. "Destroy", object))
      end
      return found
    end
    local real = support.shell("ls %s/lib*/libcublasLt.so.13", support.toolkit()):match "[^\n]+"
    assert.same(statuses(real), statuses "libcublas.so.13")
  end)
end)
