-- What a training step of a convolutional network asks of a GPU, and the layouts that keep that little.
local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local nn, F = tocha.nn, tocha.nn.functional

local PRECISIONS = {
  float32 = { dtype = "float32" },
  TF32 = { dtype = "float32", matmul = "high" },
  bfloat16 = { dtype = "bfloat16" },
  autocast = { dtype = "float32", autocast = true },
}

before_each(function() tocha.manual_seed(4) end)
after_each(function() tocha.set_float32_matmul_precision("highest") end)

helpers.with_standin("a warm training step", function(standin, gpu)
  --- Its launches, library calls, fills and copies. `build` gives the model once the precision is set.
  local function calls_of(precision, build, input_shape)
    tocha.set_float32_matmul_precision(precision.matmul or "highest")
    local model, x = build():to(gpu, precision.dtype), tocha.randn(input_shape):to(gpu, precision.dtype)
    local optimizer = tocha.optim.SGD(model:parameters(), { lr = 0.01, momentum = 0.9 })
    local function step()
      optimizer:zero_grad()
      local y = tocha.autocast(
        gpu,
        "bfloat16",
        { enabled = precision.autocast == true },
        function() return model(x) end
      )
      y:backward(y:detach())
      optimizer:step()
    end
    step()
    local n = standin.count(step)
    assert.same({ 0, 0, 0 }, { n.waits, n.copies_to_device, n.copies_to_host })
    return n.launches + n.blas_calls + n.dnn_calls + n.memsets + n.copies_on_device
  end

  local function normalized(convolution) return nn.Sequential(convolution, nn.BatchNorm2d(8), nn.ReLU()) end

  local Residual = nn.Module:extend "Residual"
  function Residual:init(convolution) self.branch = normalized(convolution) end
  function Residual:forward(x) return x + self.branch(x) end

  local Handmade = nn.Module:extend "Handmade"
  function Handmade:init()
    self.weight, self.bias = nn.Parameter(tocha.randn(8, 8, 3, 3)), nn.Parameter(tocha.randn(8))
  end
  function Handmade:forward(x) return F.conv2d(x, self.weight, self.bias, { padding = 1 }) end

  local function calls_of_a_block(precision, convolution)
    local function stack(depth)
      local function build()
        local model = nn.Sequential(nn.Conv2d(8, 8, 1))
        for _ = 1, depth do
          model:append(Residual(convolution()))
        end
        return model
      end
      return calls_of(precision, build, { 2, 8, 3, 3 })
    end
    return stack(2) - stack(1)
  end

  -- 3 for the convolution, 4 for batch norm, 2 for ReLU and 2 for the sum. A bias adds the sum that is its gradient.
  -- Autocast casts the weight, its gradient and the bias; a weight that is not a layer's is transposed instead.
  for name, expected in pairs {
    float32 = { 11, 12, 12 },
    TF32 = { 11, 12, 14 },
    bfloat16 = { 11, 12, 14 },
    autocast = { 13, 15, 15 },
  } do
    it(
      ("takes %d to %d calls for a convolution, batch norm, ReLU and sum in %s"):format(expected[1], expected[3], name),
      function()
        local found = {}
        for i, bias in ipairs { false, true } do
          found[i] = calls_of_a_block(
            PRECISIONS[name],
            function() return nn.Conv2d(8, 8, 3, { padding = 1, bias = bias }) end
          )
        end
        found[3] = calls_of_a_block(PRECISIONS[name], Handmade)
        assert.same(expected, found)
      end
    )
  end

  it("copies only the input of a ResNet to have the channels last, and casts nothing in bfloat16", function()
    local function build()
      return nn.Sequential(
        normalized(nn.Conv2d(3, 8, 7, 2, 3, { bias = false })),
        nn.MaxPool2d(3, 2, 1),
        Residual(nn.Conv2d(8, 8, 3, { padding = 1, bias = false })),
        normalized(nn.Conv2d(8, 8, 1, 2, { bias = false })),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(8, 8)
      )
    end
    local found = {}
    for name, precision in pairs(PRECISIONS) do
      found[name] = calls_of(precision, build, { 2, 3, 12, 12 })
    end
    -- The blocks have no gradient for the input; each pooling takes 2, the linear layer 4 and the optimizer 1.
    local least = (8 + 11 + 9) + 2 * 2 + 4 + 1
    -- Autocast casts five parameters and their gradients, some of them together.
    assert.same({ float32 = least, TF32 = least + 1, bfloat16 = least + 1, autocast = least + 1 + 8 }, found)
  end)

  it("makes no copy between convolutions of one dimension, or around a transposed one", function()
    local x = tocha.randn(2, 5, 8):to(gpu, "float16").mT
    local w, bias = tocha.randn(8, 3, 8):to(x).mT, tocha.randn(8):to(x)
    helpers.costs({ dnn_calls = 2, launches = 0 }, function() F.conv1d(F.conv1d(x, w, bias), w, bias) end)
    -- The sums start from the bias.
    helpers.costs({ dnn_calls = 1, launches = 1 }, F.conv_transpose2d, x:unsqueeze(3), w:unsqueeze(3), bias)
  end)
end)

helpers.with_gpus(1, "between convolutions of halves on a GPU,", function(gpu)
  for name, between in pairs {
    cat = function(x) return tocha.cat({ x[{ {}, { 5, 8 } }], x[{ {}, { 1, 4 } }] }, 2) end,
    ["padding by reflection"] = function(x) return F.pad(x, { 1, 2, 0, 1 }, "reflect") end,
    ["padding by a constant"] = function(x) return F.pad(x, { 1, -1, 2, 0, -1, 1 }, "constant", 2) end,
  } do
    it(name .. " keeps the channels last, and seems contiguous", function()
      support.agree(gpu, name, function(x, w)
        local hidden = F.conv2d(x, w:requires_grad_())
        local y = between(hidden)
        assert.is_true(y:is_contiguous())
        if x.is_cuda then helpers.costs({ launches = 0 }, F.conv2d, y, w) end
        return y:detach(), tocha.autograd.grad({ y }, { w }, { y:detach():sign() })[1], y:detach():view(-1)
      end, support.numbers({ 2, 8, 3, 4 }, "float16", 2), support.numbers({ 8, 8, 1, 1 }, "float16", 2))
    end)
  end
end)

helpers.with_gpus(1, "a convolution's weight of halves on a GPU", function(gpu)
  local function layer() return nn.Conv2d(2, 4, 3, { bias = false }) end
  local function convolves_with_no_copy(convolution)
    local x = tocha.ones(1, 3, 3, 2):to(convolution.weight):permute(1, 4, 2, 3)
    helpers.costs({ launches = 0 }, convolution.forward, convolution, x)
  end

  it("seems contiguous, and shares its elements with its views", function()
    local convolution = layer():half()
    local expected = convolution.weight:detach():clone()
    local weight = convolution:to(gpu).weight
    assert.same({ 18, 9, 3, 1 }, { table.unpack(weight:stride()) })
    helpers.same(expected, weight:detach())
    weight:detach():view(-1)[2] = 7
    assert.equal(7, weight[{ 1, 1, 1, 2 }]:item())
  end)

  it("starts from the numbers that it has on the CPU", function()
    local expected = nn.Conv2d(2, 4, 3, { dtype = "float16" }).weight:detach()
    tocha.manual_seed(4)
    local convolution = nn.Conv2d(2, 4, 3, { dtype = "float16", device = gpu })
    helpers.same(expected, convolution.weight:detach())
    convolves_with_no_copy(convolution)
  end)

  it("keeps its layout through a state, a file and a clone, and leaves it for the CPU", function()
    local convolution, other = layer():to(gpu, "float16"), layer():half()
    local folder <close> = support.folder()
    local path = folder.path .. "/weights.safetensors"
    tocha.save(convolution:state_dict(), path)
    helpers.same(convolution.weight:detach(), tocha.load(path).weight)
    convolution:load_state_dict(other:state_dict())
    convolves_with_no_copy(convolution:clone())
    convolves_with_no_copy(convolution)
    local weight = convolution:cpu().weight
    helpers.same(other.weight:detach(), weight:detach())
    assert.is_false(pcall(weight.view, weight:permute(1, 3, 4, 2), -1))
  end)

  it("stays tied to a view of it", function()
    local model = nn.Sequential(layer(), nn.Linear(18, 4))
    model[2].weight = nn.Parameter(model[1].weight:detach():view(4, 18))
    model:to(gpu, "float16")
    model[2].weight:detach()[{ 1, 2 }] = 7
    assert.equal(7, model[1].weight[{ 1, 1, 1, 2 }]:item())
  end)

  it("is trained alike when a view moves its elements between two steps", function()
    local function train(between)
      tocha.manual_seed(5)
      local convolution, x = layer():to(gpu, "bfloat16"), tocha.randint(0, 3, { 1, 2, 4, 4 }):to(gpu, "bfloat16")
      local optimizer = tocha.optim.SGD(convolution:parameters(), { lr = 0.125, momentum = 0.5 })
      for _ = 1, 2 do
        optimizer:zero_grad()
        convolution(x):sum():backward()
        between(convolution.weight)
        optimizer:step()
      end
      return convolution.weight:detach()
    end
    helpers.same(train(function() end), train(function(weight) return weight:view(-1) end))
  end)

  it("is trained alike by a graph, whether or not a view moves it or its momentum between replays", function()
    local function train(wrap)
      tocha.manual_seed(6)
      local model = nn.Sequential(nn.Conv2d(2, 4, 3), nn.MaxPool2d(2, 1), nn.Upsample { scale_factor = 2 })
      local weight = model:to(gpu, "bfloat16")[1].weight
      local optimizer = tocha.optim.SGD(model:parameters(), { lr = 0.125, momentum = 0.5 })
      local step = wrap(function(x)
        optimizer:zero_grad()
        model(x):mean():backward()
        optimizer:step()
      end)
      local seen = {}
      for i = 1, 10 do
        step(tocha.randint(0, 3, { 1, 2, 4, 4 }):to(weight))
        if i == 3 then seen[1] = weight.grad:view(-1):float() end
        if i == 4 then seen[2] = optimizer:state_dict().state[1].momentum_buffer:view(-1):clone() end
        if i == 7 then seen[3] = weight:detach():view(-1):float() end
      end
      seen[4] = weight:detach():view(-1):float()
      return tocha.stack(seen)
    end
    helpers.same(train(function(fn) return fn end), train(tocha.cuda.graphed))
  end)
end)
