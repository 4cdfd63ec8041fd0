local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local linalg = tocha.linalg

before_each(function() tocha.manual_seed(6) end)

helpers.with_gpus(1, "linear algebra on a GPU", function(gpu)
  it("cuts a batch that is too long for one call", function()
    local a = tocha.range(1, 66000):float():view(-1, 1, 1)
    a[65999] = 0
    helpers.fails(function() linalg.inv(a:to(gpu)) end, "matrix {65999} of the batch is singular")
  end)

  it("takes a batch one matrix at a time where the matrices are too large for so few", function()
    local a, b = tocha.randn(2, 48, 48) + 20 * tocha.eye(48), tocha.randn(2, 48, 2)
    local on_gpu = a:to(gpu)
    helpers.costs(
      { blas_calls = 2 },
      function() helpers.close(linalg.det(a / 20), linalg.det(on_gpu / 20):cpu(), 1e-4) end
    )
    helpers.close(linalg.solve(a, b), linalg.solve(on_gpu, b:to(gpu)):cpu(), 1e-5)
    local options = { upper = true }
    helpers.close(
      linalg.solve_triangular(a, b, options),
      linalg.solve_triangular(on_gpu, b:to(gpu), options):cpu(),
      1e-5
    )
  end)
end)

helpers.with_standin("linear algebra on a GPU", function(standin, gpu)
  local function batch(count) return (tocha.rand(count, 2, 2) * 0.5 + 2 * tocha.eye(2)):to(gpu) end

  it("makes as many calls and waits for a large batch of small matrices as for a small one", function()
    for _, name in ipairs { "inv", "det", "cholesky", "qr", "eigh", "svd" } do
      local few, many = batch(3), batch(300)
      linalg[name](few)
      linalg[name](many)
      local small, large = standin.count(linalg[name], few), standin.count(linalg[name], many)
      assert.is_true(large.blas_calls == small.blas_calls and large.blas_calls > 0, name)
      assert.is_true(large.launches <= small.launches + 2 and large.copies_to_host <= 2, name)
    end
  end)

  it("waits for nothing where there is no error to report", function()
    local a = batch(3):requires_grad_()
    local x = linalg.inv(a)
    assert.equal(0, standin.count(linalg.det, a).copies_to_host)
    assert.equal(0, standin.count(linalg.qr, a).copies_to_host)
    assert.equal(0, standin.count(function() x:sum():backward() end).copies_to_host)
  end)

  it("tries a matrix alone when it does not converge in its batch, and names one that fails again", function()
    local a = batch(4):view(2, 2, 2, 2)
    a = a + a.mT
    standin.fail("convergence", 3, 1, 2)
    local u, s, vh = linalg.svd(a)
    helpers.close(a, (u * s:unsqueeze(-2)):matmul(vh))
    standin.fail("convergence", 3, 2, 2)
    local values, vectors = linalg.eigh(a:triu(), "U")
    helpers.close(a, (vectors * values:unsqueeze(-2)):matmul(vectors.mT))
    standin.fail("convergence", 3, 2, -1)
    helpers.fails(function() linalg.svd(a) end, "matrix {2, 1} of the batch made the iteration fail to converge")
    standin.reset()
  end)

  it("reports a failure of cuSOLVER, and works afterwards", function()
    local a = tocha.eye(2, { device = gpu })
    standin.fail("cusolverDnSgetrs", 2)
    helpers.fails(function() linalg.inv(a) end, "inv", "cuSOLVER", "out of memory")
    helpers.same(a, linalg.inv(a))
  end)

  it("makes room and tries again when there is no memory for cuSOLVER's handle", function()
    local script = [[local tocha = require "tocha"; print(tocha.linalg.det(tocha.eye(2):cuda() * 3):item())]]
    assert.equal("9.0\n", helpers.output_of(script, { STANDIN_FAIL = "cusolverDnCreate:2" }))
  end)
end)
