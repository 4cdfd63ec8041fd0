-- Complex numbers: their values against plain Lua, their gradients against differences, and their refusal elsewhere.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local C, i, F = tocha.complex, tocha.i, tocha.nn.functional
local INF = math.huge
local fails = helpers.fails

--- Compares parts. What is expected may be Lua data.
local function close(expected, actual, tolerance, label)
  local want = tocha.as_tensor(expected, actual.dtype)
  if not actual:is_complex() then return helpers.close(want, actual, tolerance, label) end
  helpers.close(tocha.view_as_real(want), tocha.view_as_real(actual), tolerance, label)
end

describe("a Lua complex number", function()
  it("has arithmetic, with numbers on either side", function()
    local z = 3 + 4 * i
    assert.same({ 3, 4, 3, 4, 5 }, { z[1], z[2], z.real, z.imag, z:abs() })
    assert.is_true(z * z == C(-7, 24) and z ^ 2 == C(-7, 24) and 25 / z == z:conj() and 1 - z == -(z - 1))
    assert.is_true(z ~= C(3, 5) and z ~= { 3, 4 } and INF * i == C(0, INF))
    helpers.close({ -1, 0 }, { (math.exp(1) ^ (math.pi * i))[1], tocha.polar(1, math.pi)[2] }, 1e-12)
    assert.equal(math.pi / 2, i:angle())
    fails(function() return z + "1" end, "add:", "a complex number goes with")
  end)

  it(
    "prints as Lua",
    function() assert.equal("1.0+2.0*i and 0.5-1e+20*i", C(1, 2) .. " and " .. tostring(C(0.5, -1e20))) end
  )
end)

helpers.each_device("a complex tensor", function(device)
  if device == helpers.gpus[2] then return end
  local scratch = require("spec.support.scratch")()
  local function T(data, dtype) return tocha.tensor(data, { device = device, dtype = dtype }) end
  local function random(shape, dtype) return tocha.randn(shape, { dtype = dtype or "complex128" }):to(device) end
  before_each(function() tocha.manual_seed(1) end)

  it("is made of Lua data, and gives it back", function()
    local z = T { { 1, 2 * i }, { 0.5 - i, true } }
    assert.equal("complex64", z.dtype)
    assert.same({ { { 1, 0 }, { 0, 2 } }, { { 0.5, -1 }, { 1, 0 } } }, z:totable())
    assert.is_true(z:item(2, 1) == 0.5 - i and z[{ 1, 2 }].ndim == 0)
    z[1] = { i, 3 }
    z[{ 2, 2 }] = 7 - i
    z[z.real:eq(3)] = 3 * i
    close({ { i, 3 * i }, { 0.5 - i, 7 - i } }, z, 0)
    close({ i, i }, tocha.full({ 2 }, i, { device = device }), 0)
    close({ 2 * i, i }, tocha.tensor { T(2 * i, "complex128"), i }, 0)
    close(z, tocha.frombuffer(z:tobytes(), { dtype = z.dtype, shape = z.shape }), 0)
    fails(function() return T({ i }, "float32") end, "complex(0, 1)", "float32")
  end)

  it("prints as Lua that rebuilds it", function()
    assert.equal("tensor({ 1.0+2.0*i, -3.0-4.0*i})", tostring(tocha.tensor { 1 + 2 * i, -3 - 4 * i }))
    for _, z in ipairs { T({ { 0.25 * i }, { C(-INF, INF) } }, "complex128"), T(i), T({}, "complex64") } do
      local copy = load("return " .. tostring(z), "", "t", { tensor = tocha.tensor, i = i, math = math })()
      assert.is_true(copy == z and copy.dtype == z.dtype)
    end
  end)

  it("promotes as in PyTorch", function()
    local z = T { i }
    local results = { z + T({ 1 }, "float64"), z + T(1, "float64"), T({ 1 }, "float64") * i, T { 1 } * i }
    table.move({ T({ 1 }, "float16") + z, T { 1.5 } + T(i, "complex128"), z:cdouble():cfloat() }, 1, 3, 5, results)
    for k, bits in ipairs { 128, 64, 128, 64, 64, 64, 64 } do
      assert.equal("complex" .. bits, results[k].dtype, k)
    end
    helpers.same({ true, false, true }, T({ i, 0, 1 }):bool())
  end)

  it("never loses its imaginary parts unasked", function()
    local z, x = T { i }, T { 1.5 }
    fails(function() return z:float() end, "float:", "complex")
    fails(function() return z:to("int64") end, "to:", "complex")
    fails(function() return z:sum { dtype = "float32" } end, "sum:", "complex")
    fails(function() return x:copy_(z) end, "copy_:", "complex")
    fails(function() return x:mul_(i) end, "mul_:", "complex")
    fails(function() return x:masked_fill(x:gt(0), i) end, "masked_fill:", "complex")
    fails(function() x[1] = i end, "complex")
    fails(function() x[T { 1 }] = z end, "complex")
    fails(function() return z:div(2, { rounding_mode = "floor" }) end, "div:", "complex")
    helpers.same({ 1.5 }, x)
  end)

  it("shares its memory with real, imag, view_as_real and view_as_complex", function()
    local z = T { 1 + 2 * i, 3 + 4 * i }
    z.real:neg_()
    tocha.imag(z)[2] = 5
    close({ -1 + 2 * i, -3 + 5 * i }, z, 0)
    z.imag = 0
    tocha.view_as_complex(tocha.view_as_real(z)):mul_(i)
    close({ -i, -3 * i }, z, 0)
    assert.is_true(tocha.real(z.imag) == z.imag)
    fails(function() return z.real.imag end, "imag:", "needs a complex tensor")
    fails(function() return tocha.view_as_complex(T({ { 1.0, 2 }, { 3, 4 } }).T) end, "side by side")
    fails(function() return tocha.view_as_complex(T({ 1.0, 2, 3 })[{ { 2, 3 } }]) end, "even offset")
  end)

  it("has the values of the textbook formulas, in any layout", function()
    local function exp(z) return tocha.polar(math.exp(z[1]), z[2]) end
    local function log(z) return C(math.log(z[1] ^ 2 + z[2] ^ 2) / 2, math.atan(z[2], z[1])) end
    local function over(a, b) return a * b:conj() * (1 / (b[1] ^ 2 + b[2] ^ 2)) end
    local FORMULAS = {
      add = function(a, b) return a + b end,
      sub = function(a, b) return a - b end,
      mul = function(a, b) return a * b end,
      div = over,
      pow = function(a, b) return exp(b * log(a)) end,
      exp = exp,
      log = log,
      sqrt = function(a) return exp(0.5 * log(a)) end,
      rsqrt = function(a) return exp(-0.5 * log(a)) end,
      reciprocal = function(a) return over(1, a) end,
      conj = function(a) return C(a[1], -a[2]) end,
      conj_physical = function(a) return C(a[1], -a[2]) end,
      resolve_conj = function(a) return a end,
      resolve_neg = function(a) return a end,
      abs = function(a) return math.exp(log(a)[1]) end,
      angle = function(a) return log(a)[2] end,
      sgn = function(a) return exp(log(a)[2] * i) end,
    }
    for _, dtype in ipairs { "complex64", "complex128" } do
      local n = helpers.is_standin(device) and 13 or 301
      for _, a in ipairs { random({ 3, n }, dtype), random({ n, 3 }, dtype).T, random({ n }, dtype):expand(3, n) } do
        local b = random({ n }, dtype)
        for name, formula in pairs(FORMULAS) do
          local want, other = a:totable(), debug.getinfo(formula, "u").nparams == 2 and b or nil
          for _, row in ipairs(want) do
            for k, w in ipairs(b:totable()) do
              row[k] = formula(row[k], w)
            end
          end
          close(want, tocha[name](a, other), dtype == "complex64" and 2e-5 or 1e-12, name)
          local in_place = name ~= "abs" and tocha[name .. "_"]
          if in_place then close(tocha[name](a, other), in_place(a:contiguous():clone(), other), 0, name .. "_") end
        end
      end
    end
    close({ -1 + 2 * i, -3 }, T({ -1 - 2 * i, -3 }):conj_physical_(), 0)
    close({ i, 0 }, T({ 2 * i, 0 }):sgn_(), 0)
  end)

  it("is right near the ends of its range, on the cuts and at 0", function()
    for dtype, vast in pairs { complex64 = 2.0 ^ 127, complex128 = 2.0 ^ 1023 } do
      local CLOSE = { rtol = 1e-6 }
      for _, scale in ipairs { vast, 1 / vast } do
        local z = T(C(1.5 * scale, 1.5 * scale), dtype)
        close(1, z / z, 1e-6)
        close(C(math.sqrt(0.5), math.sqrt(0.5)), z:sgn(), CLOSE)
        close(C(math.log(scale) + math.log(4.5) / 2, math.pi / 4), z:log(), CLOSE)
        close(tocha.polar(math.sqrt(scale) * 4.5 ^ 0.25, math.pi / 8), z:sqrt(), CLOSE)
        close(1.25 * scale, T(C(scale, 0.75 * scale), dtype):abs(), CLOSE)
      end
      local x = math.log(vast) + 1
      close(C(1, 1) * (vast * (math.exp(1) * math.sqrt(0.5))), T(C(x, math.pi / 4), dtype):exp(), { rtol = 1e-4 })
      close({ C(INF, 0), 0 }, T({ INF, C(-INF, INF) }, dtype):exp(), 0)
      close({ 2 * i, -2 * i, 0, C(INF, INF) }, T({ C(-4, 0), C(-4, -0.0), 0, C(1, INF) }, dtype):sqrt(), 0)
      close({ 1, 0, 0 }, T(0, dtype) ^ T({ 0, 2, 2 + i }, dtype), 0)
      close({ C(-INF, 0), C(0, -math.pi) }, T({ 0, C(-1, -0.0) }, dtype):log(), 1e-6)
    end
  end)

  it("compares both parts", function()
    local z = T { 1 + i, 1, C(0, 0 / 0), C(1, INF) }
    helpers.same({ true, false, false, false }, z:eq(1 + i))
    helpers.same({ false, true, false, false }, z:isreal())
    helpers.same({ true, true, false, false }, z:isfinite())
    helpers.same({ true, true, false, true }, z:isclose(z + 1e-9 * i))
    assert.is_true(T({ i }):any() and z:is_complex() and not z.real:is_complex() and z.real:isreal():all())
    tocha.testing.assert_close(T { i }, { i + 1e-7 })
    fails(function() tocha.testing.assert_close(T { i }, { -i }) end, "absolute difference: 2")
  end)

  it("moves whole elements", function()
    local at, mask = T { 3, 1, 3 }, T { true, false, true }
    local MOVES = {
      function(t) return t[at] end,
      function(t) return t[mask] end,
      function(t) return t:masked_select(mask:unsqueeze(2)) end,
      function(t) return t:gather(2, at:expand(2, 3)) end,
      function(t) return t:index_add(1, at, t) end,
      function(t) return t:index_copy(1, T { 2, 3, 1 }, t) end,
      function(t) return tocha.cat({ t, t:flip(2), t:roll(1, 1) }, 2) end,
      function(t) return tocha.stack({ t.T:tril(), t:triu().T }, -1) end,
      function(t) return F.pad(t, { 2, 1 }, "reflect"):tile(2, 1) end,
      function(t) return t:where(mask:unsqueeze(2), t[1]):sum(1) + t:mean() + t:trace() end,
      function(t) return t:cpu():to(device) end,
    }
    for _, dtype in ipairs { "complex64", "complex128" } do
      local z = random({ 3, 17 }, dtype)
      for k, move in ipairs(MOVES) do
        close(C(move(z.real), move(z.imag)), move(z), nil, "move " .. k)
      end
    end
  end)

  it("keeps both parts of one value where a position repeats", function()
    local n = 3000
    local at, parts = tocha.arange(n, { device = device }) % 3 + 1, tocha.arange(n + 1, { device = device }):double()
    local more = C(parts, -parts)
    local values = more:narrow(1, 1, n)
    for _, write in ipairs {
      function(t) return t:scatter(1, at, more) end,
      function(t) return t:index_copy(1, at, values) end,
      function(t) return t:put(at, values) end,
    } do
      local z = write(more:new_zeros(3))
      helpers.same(z.real, -z.imag)
      helpers.same({ 1, 2, 3 }, at[z.real:long() - parts:long()[1] + 1])
    end
  end)

  it("multiplies as matrices do", function()
    local SHAPES = { { { 5, 3 }, { 3, 2 } }, { { 2, 3 }, { 3, 5 } }, { { 2, 1, 2, 3 }, { 4, 3, 3 } }, { { 3 }, { 3 } } }
    table.move({ { { 2, 0 }, { 0, 3 } }, { { 0, 2 }, { 2, 3 } }, { { 3 }, { 2, 3, 4 } } }, 1, 3, 5, SHAPES)
    for _, shapes in ipairs(SHAPES) do
      local a, b = random(shapes[1]), random(shapes[2])
      close(
        C(a.real:matmul(b.real) - a.imag:matmul(b.imag), a.real:matmul(b.imag) + a.imag:matmul(b.real)),
        a:matmul(b)
      )
    end
    local a, v = random { 3, 3 }, random { 3 }
    close(i * a + 2 * a:mm(a:conj().T), a:addmm(a, a.H, { beta = i, alpha = 2 }))
    close(a:mm(a):mv(v), tocha.linalg.multi_dot { a, a, v })
    close(a:conj():mv(v), tocha.linalg.vecdot(a, v))
    close((1 + i) * a + i * v:outer(v), a:addr(v, v, { beta = 1 + i, alpha = i }))
    close(i * a + a:mm(a) / 2, tocha.baddbmm(a, a:unsqueeze(1), a:unsqueeze(1), { beta = i, alpha = 0.5 })[1])
    close(a:mv(v), tocha.einsum("ij,j", a, v))
    close((v:abs() ^ 2):sum():cdouble(), v:vdot(v))
    close(a.H, a[{ "..." }]:unsqueeze(1).mH[1], 0)
  end)

  it("draws each part with half of the variance", function()
    local z = tocha.randn(2000, { dtype = "complex64", device = device })
    helpers.close({ 0.5, 0.5, 0 }, { z.real:var():item(), z.imag:var():item(), (z.real * z.imag):mean():item() }, 0.06)
  end)

  it("computes inside a fused function, from deferred operands", function()
    local function f(x, z) return ((x * 2):exp() * z + (x + 1):cdouble()):abs() * x end
    local x, z = random({ 5 }, "float64"):requires_grad_(), random({ 5 }):requires_grad_()
    local plain, fused = tocha.autograd.grad(f(x, z):sum(), { x, z }), tocha.fuse(f)(x, z)
    for k, gradient in ipairs(tocha.autograd.grad(fused:sum(), { x, z })) do
      close(plain[k], gradient)
    end
  end)

  it("has PyTorch's gradient, the conjugate of the derivative", function()
    local z = T({ 1 + 2 * i }):requires_grad_()
    fails(function() (z * z):sum():backward() end, "a complex result needs a gradient");
    (z * z):backward(T { C(1, 0) })
    close({ 2 - 4 * i }, z.grad, 0)
    local zero = T({ 0 * i }):requires_grad_()
    close(
      { 0 },
      tocha.autograd.grad((zero:abs() + zero:angle() + zero:sgn().real + (zero ^ 2.5).real):sum(), zero)[1],
      0
    )
  end)

  local DIFFERENTIABLE = {
    arithmetic = function(z, w, x) return (z * w - x) / (w + 1) + x / z - z:reciprocal() + z:addcdiv(w, z) end,
    powers = function(z, w, x) return z ^ w + z ^ x + z ^ 3 + 2 ^ w + x ^ i + z:rsqrt() end,
    functions = function(z, w) return z:exp() + w:log() + z:sqrt() end,
    parts = function(z, w, x) return tocha.polar(z:abs(), w:angle()) * C(x, z.imag) + z:sgn() * w:conj() end,
    ["a checkpoint"] = function(z, w)
      return tocha.utils.checkpoint(function(a, b) return (a * b):exp() end, z, w)
    end,
    casts = function(z, _, x) return x:cdouble() * z + x:sum { dtype = "complex128" } + tocha.cat({ x, z }):mean() end,
    products = function(z, w) return z:outer(w).H:mv(z) + w:matmul(z:outer(z)) end,
    ["writes through views"] = function(z, w, x)
      local y, pairs = z * 1, tocha.stack { x, x * x, x } * 1
      local re, whole = y.real, tocha.view_as_complex(pairs[{ { 2, 3 } }])
      local repeated = y:expand(2, 2)
      y.imag:mul_(x)
      y:mul_(w)
      whole:mul_(z)
      pairs[2] = pairs[2] * 2
      return re * whole + pairs:sum() + repeated
    end,
    ["writes to a real base at an odd offset"] = function(z, _, x)
      local base = tocha.zeros(6, { dtype = "float64", device = device })[{ { 2, 6 } }]:detach()
      local view = tocha.view_as_complex(base[{ { 2, 5 } }]:view(2, 2))
      view:copy_(z)
      base[{ { 1, 2 } }]:add_(x)
      return view:expand(2, 2) * base:sum(), view * view
    end,
  }
  for name, f in pairs(DIFFERENTIABLE) do
    it("has first and second gradients of " .. name, function()
      local inputs = { random { 2 }, random { 2 }, random({ 2 }, "float64"):abs() + 0.5 }
      for _, t in ipairs(inputs) do
        t:requires_grad_()
      end
      local function gradients(...)
        return tocha.autograd.grad(
          (f(...) * (1 + 2 * i)).real:square():sum(),
          { ... },
          { create_graph = true, allow_unused = true }
        )
      end
      assert.is_true(tocha.autograd.gradcheck(f, inputs))
      if not helpers.is_standin(device) then assert.is_true(tocha.autograd.gradcheck(gradients, inputs)) end
    end)
  end

  it("is batched from samples that are complex numbers", function()
    local samples = { get = function(_, k) return k * i, { k, i } end }
    setmetatable(samples, { __len = function() return 2 end })
    for _, z, rows in tocha.data.DataLoader(samples, { batch_size = 2 }):iter() do
      close({ i, 2 * i }, z, 0)
      close({ { 1, i }, { 2, i } }, rows, 0)
    end
  end)

  it("keeps its hooks and its gradient as a module's parameter", function()
    local module, seen = tocha.nn.Linear(1, 1), nil
    module.phase = tocha.nn.Parameter(tocha.tensor { i })
    module.phase:register_hook(function(gradient) seen = gradient:item() end)
    assert.is_false(module:requires_grad_(false).phase.requires_grad)
    module:requires_grad_(true):to(device):load_state_dict(module:clone():state_dict())
    module.phase:abs():sum():backward()
    assert.is_true(seen == i)
  end)

  it("is saved and loaded in every format", function()
    for _, dtype in ipairs { "complex64", "complex128" } do
      local z = random({ 3, 2 }, dtype).T
      for _, extension in ipairs { ".safetensors", ".npz", ".npy" } do
        local path = scratch.write("complex" .. extension, "")
        tocha.save(extension == ".npy" and z or { z = z, x = z.real }, path)
        local loaded = tocha.load(path, { device = device, dtype = "float16" })
        loaded = tocha.is_tensor(loaded) and loaded or loaded.z
        assert.is_true(loaded == z and loaded.dtype == dtype and loaded.device == device)
      end
    end
  end)

  it("is refused by name where it has no meaning", function()
    local z = random({ 2, 2 }, "complex64")
    for name in ("max sort relu floor sign argmax median var"):gmatch("%S+") do
      fails(function() return tocha[name](z) end, name .. ":", "complex")
    end
    fails(function() return z:scatter(1, T { { 1 } }, 0.5, { reduce = "add" }) end, "scatter:", "complex")
    fails(function() return z.real:lt(i) end, "lt:", "complex")
    fails(function() return tocha.arange(3, { dtype = "complex64" }) end, "arange:", "complex")
    fails(function() return tocha.set_default_dtype("complex64") end, "set_default_dtype:", "complex")
    fails(function() return tocha.plot.line(z[1]) end, "line:", "complex")
    fails(function() return tocha.plot.image(z) end, "image:", "complex")
    fails(function() return tocha.optim.SGD({ z:requires_grad_() }, 0.1) end, "SGD:", "complex")
    fails(function() return tocha.save({ i }, scratch.write("number.safetensors", "")) end, "save:", "complex")
  end)
end)
