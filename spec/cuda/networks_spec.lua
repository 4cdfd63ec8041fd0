-- Training steps of the three example networks, beside the CPU's. `make gpu-check` runs this file.
local helpers = require "spec.support.helpers"
local networks = require "bench.example_networks"
local tocha = require "tocha"

-- The sizes on a real GPU, those on the stand-in, and the error allowed in float32. Rounding turns a few ReLUs the
-- other way, which moves the gradient: the CPU's own, for ResNet-34, is 0.8% from that in float64.
local NETWORKS = {
  { "mlp", { 128, 784, 256 }, { 4, 16, 8 }, 0.02 },
  { "transformer", { 16, 64, 2, 4, 64 }, { 2, 4, 1, 2, 8 }, 1e-3 },
  { "resnet", { 32, 1, 28 }, { 3, 1, 6, true }, 0.1 },
}

--- The loss at each step, and all the gradients of the first in one vector.
local function train(name, sizes, steps, device, dtype, rate)
  tocha.manual_seed(8)
  local network = networks[name](table.unpack(sizes))
  local step, gradients = networks.trainer(network, device, dtype, rate), {}
  local losses = { step():item() }
  for i, parameter in ipairs(network.model:parameters()) do
    assert.equal(device, parameter.grad.device)
    gradients[i] = parameter.grad:cpu():double():flatten()
  end
  for i = 2, steps do
    losses[i] = step():item()
  end
  return losses, tocha.cat(gradients)
end

helpers.with_gpus(1, "training on a GPU,", function(gpu)
  local is_small = helpers.is_standin(gpu)
  after_each(function() tocha.set_float32_matmul_precision("highest") end)

  for _, network in ipairs(NETWORKS) do
    local name, sizes = network[1], network[is_small and 3 or 2]

    it(("%s trains under a graph as it does without, in bfloat16 too"):format(name), function()
      local function losses(wrap, enabled)
        tocha.manual_seed(8)
        local step, all = networks.trainer(networks[name](table.unpack(sizes)), gpu, "float32", 1e-3), {}
        local wrapped = wrap(function() return tocha.autocast(gpu, "bfloat16", { enabled = enabled }, step) end)
        all[1], all[2] = wrapped(), wrapped()
        if wrap == tocha.cuda.graphed then
          helpers.costs({ graph_launches = 1, launches = 0, copies_on_device = 1 }, function() all[3] = wrapped() end)
        end
        all[3] = all[3] or wrapped()
        return tocha.stack(all)
      end
      for _, enabled in ipairs(is_small and { true } or { true, false }) do
        helpers.close(losses(function(fn) return fn end, enabled), losses(tocha.cuda.graphed, enabled), 1e-2)
      end
    end)

    for _, case in ipairs { { "float32", network[4] }, { "float64", 1e-6 } } do
      local dtype, tolerance = table.unpack(case)
      it(("%s has the CPU's gradients and first two losses in %s"):format(name, dtype), function()
        local expected, expected_gradients = train(name, sizes, 2, "cpu", dtype)
        local losses, gradients = train(name, sizes, 2, gpu, dtype)
        helpers.close(expected[1], losses[1], math.min(tolerance, 1e-3), "the first loss")
        local distance = ((gradients - expected_gradients):norm() / expected_gradients:norm()):item()
        helpers.close(0, distance, tolerance, "the relative error of the gradients")
        helpers.close(expected[2], losses[2], tolerance, "the second loss")
      end)
    end

    it(name .. " learns its batch with TF32, and in bfloat16", function()
      tocha.set_float32_matmul_precision("high")
      for _, dtype in ipairs { "float32", "bfloat16" } do
        local losses = train(name, sizes, is_small and name == "resnet" and 2 or 30, gpu, dtype, 1e-3)
        assert(losses[#losses] < losses[1], dtype .. " losses: " .. table.concat(losses, " "))
      end
    end)
  end
end)
