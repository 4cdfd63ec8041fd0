-- cuFFT's plans: their reuse, their end, failures, and graphs. libraries_spec has the results.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local fft = tocha.fft

--- More shapes than there are plans in the cache.
local function crowd_out_plans(gpu)
  for rows = 1, 140 do
    fft.rfft(tocha.ones(rows, 2, { device = gpu }))
  end
end

helpers.with_gpus(1, "Fourier transforms in a graph", function(gpu)
  it("are replayed, with their gradients, after their plans have left the cache", function()
    local function filtered(x)
      x = x:detach():requires_grad_()
      local y = fft.irfft2(fft.rfft2(x) * 2, { 3, 6 })
      return y, table.unpack(tocha.autograd.grad({ y:square():sum() }, { x }))
    end
    local graphed = tocha.cuda.graphed(filtered)
    for step = 1, 7 do
      if step == 6 then crowd_out_plans(gpu) end
      local x = tocha.randn(3, 6, { device = gpu })
      local y, gradient = graphed(x)
      helpers.close(2 * x, y, 1e-5)
      helpers.close(8 * x, gradient, 1e-5)
    end
  end)
end)

helpers.with_standin("cuFFT", function(standin, gpu)
  local function signal(n) return tocha.ones(n, { device = gpu }) end

  after_each(standin.reset)

  it("plans a shape once, and then takes one call and no wait", function()
    local x = signal(10)
    fft.rfft(x)
    standin.fail("cufftCreate", 5, 0, -1)
    local counts = standin.count(fft.rfft, x)
    assert.same({ 1, 0, 0 }, { counts.blas_calls, counts.launches, counts.waits })
  end)

  it("destroys a plan that has left the cache, but only once its work is done", function()
    local spectrum = fft.rfft(signal(11))
    crowd_out_plans(gpu)
    assert.is_true(standin.was_called "cufftDestroy")
    helpers.close(11, spectrum.real[1], 1e-6)
  end)

  it("tries again to make a plan, reports what lasts, and works afterwards", function()
    standin.fail("cufftXtMakePlanMany", 2)
    helpers.close(12, fft.rfft(signal(12)).real[1], 1e-6)
    standin.fail("cufftXtMakePlanMany", 2, 0, 2)
    helpers.fails(function() fft.rfft(signal(13)) end, "rfft", "out of memory")
    standin.fail("cufftXtExec", 6)
    helpers.fails(function() fft.rfft(signal(13)) end, "rfft", "cuFFT's status is 6")
    helpers.close(13, fft.rfft(signal(13)).real[1], 1e-6)
  end)
end)
