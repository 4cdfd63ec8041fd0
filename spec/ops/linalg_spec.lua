-- What recorded results cannot say of linear algebra: that factors multiply back, at sizes that reach every routine.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local linalg = tocha.linalg

helpers.each_device("linear algebra", function(device)
  local function tensor(data) return tocha.tensor(data, { dtype = "float64", device = device }) end
  local function random(shape) return tocha.randn(shape, { dtype = "float64" }):to(device) end
  local function eye(n) return tocha.eye(n, { dtype = "float64", device = device }) end

  local function near(expected, actual)
    assert.equal(device, actual.device)
    assert.is_true((expected:cpu() - actual:cpu()):abs():max():item() < 1e-8)
  end

  before_each(function() tocha.manual_seed(3) end)

  -- A GPU takes the first alone, the second in one call, and the last as a batch for all but svd and eigh.
  for _, shape in ipairs { { 20, 20 }, { 5, 6, 6 }, { 2, 33, 33 } } do
    it("solves and factorizes square matrices of shape " .. table.concat(shape, "x"), function()
      local a, b, n = random(shape), random { shape[#shape], 3 }, shape[#shape]
      near(b, a:matmul(linalg.solve(a, b)))
      near(eye(n), a:matmul(linalg.inv(a)))
      local definite = a:matmul(a.mT) + eye(n)
      local lower = linalg.cholesky(definite)
      near(definite, lower:matmul(lower.mT))
      near(b, lower:matmul(linalg.solve_triangular(lower, b, { upper = false })))
      local values, vectors = linalg.eigh(definite)
      near(definite, (vectors * values:unsqueeze(-2)):matmul(vectors.mT))
      near(values:log():sum(-1), (select(2, linalg.slogdet(definite))))
    end)
  end

  for _, shape in ipairs { { 9, 4 }, { 3, 9, 4 }, { 3, 4, 9 }, { 2, 33, 33 } } do
    it("gives whole orthogonal factors of shape " .. table.concat(shape, "x"), function()
      local a = random(shape)
      local q, r = linalg.qr(a, "complete")
      near(a, q:matmul(r))
      near(eye(a.shape[-2]), q.mT:matmul(q))
      local u, s, vh = linalg.svd(a)
      near(eye(a.shape[-2]), u.mT:matmul(u))
      near(eye(a.shape[-1]), vh:matmul(vh.mT))
      near(a, (u:narrow(-1, 1, s.shape[-1]) * s:unsqueeze(-2)):matmul(vh:narrow(-2, 1, s.shape[-1])))
    end)
  end

  it("gives the cofactors as the gradient of a singular matrix's determinant, but no second derivative", function()
    local a = tensor({ { 1, 2, 3 }, { 2, 4, 6 }, { 1, 0, 1 } }):requires_grad_()
    linalg.det(a):backward()
    near(tensor { { 4, 4, -4 }, { -2, -2, 2 }, { 0, 0, 0 } }, a.grad)
    local function twice() tocha.autograd.grad({ linalg.det(a) }, { a }, { create_graph = true }) end
    helpers.fails(twice, "det", "singular", "second derivative")
  end)

  it("refuses by name the gradient of factors that are not unique", function()
    local a = random({ 3, 2 }):requires_grad_()
    helpers.fails(function() linalg.qr(a, "complete"):sum():backward() end, "qr", '"reduced"')
    helpers.fails(function() select(2, linalg.qr(a, "r")):sum():backward() end, "qr", '"reduced"')
    helpers.fails(function() tocha.geqrf(a):sum():backward() end, "geqrf", "no gradient")
    select(2, linalg.svd(a)):pow(2):sum():backward()
    near(2 * a:detach(), a.grad)
  end)

  it("passes on or refuses a NaN or an infinity wherever it is, and prints nothing", function()
    local script = [[
      local tocha = require "tocha"
      local linalg, options = tocha.linalg, { device = %q }
      for _, bad in ipairs { 0 / 0, math.huge } do
        for i = 1, 12 do
          local tall = tocha.eye(4, 3, options) + 0.25
          tall:view(-1)[i] = bad
          for _, name in ipairs { "svd", "pinv" } do
            assert(select(2, pcall(linalg[name], tall)):find("NaN or an infinity"))
          end
          local square = tall[{ i > 9 and { 2, 4 } or { 1, 3 } }]
          for _, name in ipairs { "qr", "eigh", "cholesky", "slogdet" } do
            pcall(linalg[name], square)
          end
          local ok, inverse = pcall(linalg.inv, square)
          assert(bad == bad or not ok or inverse:ne(inverse):any())
        end
      end]]
    assert.equal("", helpers.output_of(script:format(device)))
  end)

  it("finds a distance of exactly 0, with a gradient, among points far from the origin", function()
    local x = (tocha.randn(30, 40) + 1000):to(device):requires_grad_()
    local distances = tocha.cdist(x, x)
    local exact = tocha.cdist(x:detach():cpu():double(), x:detach():cpu():double(), 2, "donot_use_mm_for_euclid_dist")
    helpers.close(exact:float(), distances:detach():cpu())
    distances:trace():backward()
    assert.equal(0, distances:trace():item())
    assert.is_false(x.grad:ne(0):any())
  end)

  it("multiplies many operands in an order that keeps the terms small", function()
    local long = tocha.ones(1, { device = device }):expand(1 << 17)
    if helpers.is_standin(device) then long = long[{ { 1, 64 } }] end
    assert.equal(#long * #long, tocha.einsum("i,j,i,j", long, long, long, long):item())
    local factors = {}
    for i = 1, 40 do
      factors[i] = tensor { 1, 2 }
    end
    assert.equal(1 + 2 ^ 40, tocha.einsum(("i,"):rep(39) .. "i", factors):item())
  end)
end)

describe("linear algebra on the CPU", function()
  before_each(function() tocha.manual_seed(3) end)

  for dtype, bound in pairs { float32 = 2e-5, float64 = 1e-12 } do
    local function random(...) return tocha.randn({ ... }, { dtype = dtype }) end
    local function eye(n) return tocha.eye(n, { dtype = dtype }) end
    local function near(expected, actual)
      assert.is_true((expected - actual):abs():max():item() <= bound * expected:abs():max():item())
    end

    it("factorizes batches of small matrices in " .. dtype, function()
      for n = 1, 17 do
        local a = (random(7, n, n) + 3 * n * eye(n)):flip(2)
        local definite, b = a:matmul(a.mT), random(7, n, 2)
        near(b, a:matmul(linalg.solve(a, b)))
        near(b.mT, linalg.solve(a, b.mT, { left = false }):matmul(a))
        near(eye(n), a:matmul(linalg.inv(a)))
        local lower = linalg.cholesky(definite)
        near(definite, lower:matmul(lower.mT))
        near((-1) ^ (n // 2) * lower:diagonal(0, 2, 3):prod(2), linalg.det(a))
        for _, t in ipairs { lower:contiguous(), lower.mT:contiguous().mT } do
          near(b, lower:matmul(linalg.solve_triangular(t, b, { upper = false })))
          near(b, lower.mT:matmul(linalg.solve_triangular(t.mT, b, { upper = true })))
        end
        for _, m in ipairs { 1, 3, 8, 16 } do
          local t = random(7, m, n)
          local q, r = linalg.qr(t, "complete")
          near(t, q:matmul(r))
          near(eye(m), q.mT:matmul(q))
        end
      end
    end)

    it("finds the spectra of small matrices of any rank and scale in " .. dtype, function()
      local far = dtype == "float32" and 1e30 or 1e250
      for n = 2, 16 do
        local thin, holed = random(n, 1), random(n, n)
        holed[1] = 0
        local batch = tocha.stack { random(n, n), thin * thin.T, holed, eye(n), eye(n):flip(1), eye(n) * 0 + 1 }
        for _, scale in ipairs { 0, 1, far, 1 / far } do
          local a = batch * scale
          local u, s, vh = linalg.svd(a)
          near(a, (u * s:unsqueeze(2)):matmul(vh))
          near(eye(n), tocha.cat { u.mT:matmul(u), vh:matmul(vh.mT) })
          near(select(2, linalg.svd(a[1])), s[1])
          local values, vectors = linalg.eigh(a + a.mT)
          near(a + a.mT, (vectors * values:unsqueeze(2)):matmul(vectors.mT))
          near(eye(n), vectors.mT:matmul(vectors))
          near(linalg.eigh(a[1] + a[1].T), values[1])
        end
      end
    end)

    it("factorizes a small matrix in " .. dtype .. " alike beside any others", function()
      for _, n in ipairs { 2, 3, 4, 7 } do
        local a = random(11, n, n)
        a[2], a[5], a[6] = eye(n), a[5] * 1e-20, a[6]:triu()
        for _, name in ipairs { "inv", "qr", "eigh", "svd" } do
          local together = { linalg[name](a) }
          for i = 1, #a do
            for j, alone in ipairs { linalg[name](a[i]:expand(4, n, n)) } do
              assert.is_true(together[j][i] == alone[2], name)
            end
          end
        end
        local b, inverse = random(11, n, 19), linalg.inv(a)
        near(inverse:matmul(b), linalg.solve(a, b))
        a[3] = 0 / 0
        assert.is_true(inverse:narrow(1, 4, 8) == linalg.inv(a):narrow(1, 4, 8))
      end
    end)

    it("names the small matrix that is singular in " .. dtype, function()
      local a = eye(3):expand(5, 3, 3):contiguous()
      a[4] = tocha.tensor { { 1, 2, 3 }, { 7, 5, 49 }, { 7, 5, 49 } }
      helpers.fails(function() linalg.inv(a) end, "matrix {4}", "singular")
      helpers.fails(function() linalg.cholesky(a) end, "matrix {4}", "not positive definite")
      assert.same({ 1, 1, 1, 0, 1 }, linalg.det(a):totable())
    end)

    it("gives the SVD's least squares and rank in " .. dtype .. ", at full rank and below", function()
      for _, sizes in ipairs { { 40, 40, 3 }, { 50, 7, 1 }, { 50, 7, 9 }, { 7, 50, 2 }, { 9001, 12, 2 } } do
        local m, n, k = table.unpack(sizes)
        local a, b = random(m, n) + 20 * tocha.eye(m, n, { dtype = dtype }), random(m, k)
        local deficient = a:clone()
        deficient[2], deficient.T[2] = 0, 0
        for _, t in ipairs { a, deficient, tocha.stack { a, a }, tocha.stack { a, deficient } } do
          local x, _, rank = linalg.lstsq(t, b)
          local expected, _, expected_rank = linalg.lstsq(t, b, { driver = "gelsd" })
          near(expected, x)
          assert.is_true(expected_rank == rank)
        end
      end
      local graded = tocha.diag(tocha.tensor({ 1, 1, 1, 0.011, 0.009 }, { dtype = dtype }))
      for rcond, rank in pairs { [0.005] = 5, [0.01] = 4, [0.02] = 3 } do
        assert.equal(rank, select(3, linalg.lstsq(graded, random(5), rcond)):item())
      end
    end)
  end

  it("shares large matrices, and large batches, among threads", function()
    for _, shape in ipairs { { 200, 200 }, { 501, 4, 4 } } do
      local a = tocha.randn(shape, { dtype = "float64" })
      local u, s, vh = linalg.svd(a)
      assert.is_true(tocha.allclose((u * s:unsqueeze(-2)):matmul(vh), a))
      assert.is_true(tocha.allclose(a:matmul(linalg.solve(a, u)), u, { atol = 1e-6 }))
    end
  end)

  it("gives distances and their gradients for more points than one block holds", function()
    local pairs_of_shapes =
      { { { 2, 70, 64 }, { 2, 65, 64 } }, { { 150, 8, 32 }, { 150, 7, 32 } }, { { 2, 301, 3 }, { 2, 299, 3 } } }
    for _, shapes in ipairs(pairs_of_shapes) do
      for _, p in ipairs { 1, 2 } do
        local x = tocha.randn(shapes[1], { dtype = "float64", requires_grad = true })
        local y = tocha.randn(shapes[2], { dtype = "float64", requires_grad = true })
        local expected, actual = (x:unsqueeze(3) - y:unsqueeze(2)):abs():pow(p):sum(-1):pow(1 / p), tocha.cdist(x, y, p)
        assert.is_true(tocha.allclose(expected, actual))
        local wanted = tocha.autograd.grad({ expected:sin():sum() }, { x, y })
        for i, gradient in ipairs(tocha.autograd.grad({ actual:sin():sum() }, { x, y })) do
          assert.is_true(tocha.allclose(wanted[i], gradient))
        end
      end
    end
  end)
end)

describe("eig", function()
  local function matrices(...) return tocha.randn { dtype = "float64", ... } end

  before_each(function() tocha.manual_seed(3) end)

  it("gives vectors of length 1 that the matrix only scales", function()
    for _, n in ipairs { 1, 2, 5, 40 } do
      local a = matrices(3, n, n)
      local values, vectors = linalg.eig(a)
      helpers.close(0, (a:to("complex128"):matmul(vectors) - vectors * values:unsqueeze(-2)):abs():max():item(), 1e-12)
      helpers.close(tocha.ones(3, n, { dtype = "float64" }), vectors:abs():square():sum(-2), 1e-12)
      helpers.close(0, (linalg.eigvals(a) - values):abs():max():item(), 1e-10)
    end
    helpers.same({ 2, 0, 0 }, select(2, linalg.eig(matrices(2, 0, 0))).shape)
  end)

  it("has the gradients of finite differences, unless the loss depends on a phase", function()
    local a = matrices(2, 4, 4):requires_grad_()
    assert.is_true(tocha.autograd.gradcheck(function(x) return tocha.view_as_real(linalg.eigvals(x)) end, { a }))
    assert.is_true(tocha.autograd.gradcheck(function(x) return select(2, linalg.eig(x)):abs() end, { a }))
    helpers.fails(function() select(2, linalg.eig(a)).imag:sum():backward() end, "eig", "phase")
  end)

  it("refuses NaN", function()
    helpers.fails(function() linalg.eigvals(tocha.full({ 2, 2 }, 0 / 0)) end, "NaN")
  end)
end)

helpers.each_gpu("eig", function(gpu)
  it("says that it is for the CPU", function()
    helpers.fails(function() linalg.eig(tocha.eye(2, { device = gpu })) end, "eig", "CPU alone", ":cpu()")
  end)
end)
