local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local F, nn = tocha.nn.functional, tocha.nn

helpers.each_device("spatial operations", function(device)
  local function tensor(data) return tocha.tensor(data, { device = device }) end
  local function ones(...) return tocha.ones({ ... }, { device = device }) end

  it("drop whole channels, with or without a batch", function()
    tocha.manual_seed(1)
    for _, call in ipairs {
      { F.dropout1d, ones(5, 8, 6) },
      { F.dropout1d, ones(40, 6) },
      { F.dropout2d, ones(5, 8, 2, 3) },
      { F.dropout2d, ones(5, 8, 6) },
      { F.dropout3d, ones(5, 8, 1, 2, 3) },
      { F.dropout3d, ones(40, 3, 2, 1) },
    } do
      helpers.same(tocha.tensor { 0.0, 12.0 }, call[1](call[2]):view(40, 6):sum(2):unique())
    end
    helpers.fails(function() return F.dropout3d(ones(2, 2, 2)) end, "dropout3d", "{2, 2, 2}")
  end)

  it("keep the mean and the variance in alpha dropout, which is off by default", function()
    tocha.manual_seed(2)
    local x = tocha.randn(100, 100, { device = device })
    local y = F.alpha_dropout(x, 0.3, true)
    assert.near(0, y:mean():item(), 0.04)
    assert.near(1, y:var():item(), 0.05)
    helpers.same(x, F.alpha_dropout(x, 0.3))
    local channels = F.feature_alpha_dropout(ones(4, 10, 3), 0.5, true)
    helpers.same(channels:amax(3), channels:amin(3))
    assert.equal(2, #channels:unique())
  end)

  it("sample nothing from outside the image, nor from a neighbour of no weight", function()
    local image = tensor { { { { math.huge, 2.0, 0 / 0 } } } }
    local grid = tensor { { { { 0.0, 0.0 }, { math.huge, 0.0 }, { -1e30, 0.0 } } } }
    helpers.same(tocha.tensor { 2.0, 0.0, 0.0 }, F.grid_sample(image, grid, { align_corners = true }):flatten())
    for _, mode in ipairs { "nearest", "bilinear", "bicubic" } do
      local wild = tensor { { { { 0 / 0, math.huge }, { -math.huge, 3e38 } } } }
      helpers.close(tocha.ones(1, 1, 1, 2), F.grid_sample(ones(1, 1, 3, 3), wild, mode, "reflection"))
    end
  end)

  it("give an image back through the grid of the identity, in float32 beside halves", function()
    local image = tocha.randn(2, 3, 5, 7, { device = device }):half()
    local grid = F.affine_grid(tensor { { { 1.0, 0, 0 }, { 0, 1, 0 } } }, { 1, 3, 5, 7 }):expand(2, -1, -1, -1)
    helpers.close(image, F.grid_sample(image, grid))
  end)

  it("unpool what was pooled", function()
    for dims, unpool in ipairs { nn.MaxUnpool1d(2), nn.MaxUnpool2d(2), nn.MaxUnpool3d(2) } do
      local x = tocha.rand({ 1, 2, table.unpack({ 5, 4, 3 }, 1, dims) }, { device = device }) + 1
      local pool = nn["MaxPool" .. dims .. "d"](2, { return_indices = true })
      local values, indices = pool(x)
      local y = unpool(values, indices, { output_size = { table.unpack(x.shape) } })
      helpers.same(x:where(y:ne(0), 0), y)
      assert.equal(values:numel(), y:count_nonzero():item())
    end
  end)

  it("keep a length that an adaptive layer's size leaves out", function()
    assert.equal("{2, 5, 3}", tostring(nn.AdaptiveAvgPool2d { nil, 3 }(ones(2, 5, 7)).shape))
    assert.equal("{2, 1, 7}", tostring(nn.AdaptiveMaxPool2d { 1, nil }(ones(2, 5, 7)).shape))
  end)

  it("count the alignments of a CTC target that is longer than a block of threads", function()
    -- Labels that all differ from their neighbours have (frames + labels) choose (2 labels) alignments.
    local labels = 150
    local targets, log_probs = tocha.arange(labels) % 2 + 2, tocha.zeros(labels + 1, 1, 3, { device = device })
    local loss = nn.CTCLoss { reduction = "sum" }(log_probs, targets, { labels + 1 }, { labels })
    assert.near(-math.log(2 * labels + 1), loss:item(), 1e-5)
  end)

  it("refuse a second derivative of ctc_loss", function()
    local x = tocha.zeros(2, 2, { device = device, requires_grad = true })
    local g = tocha.autograd.grad({ F.ctc_loss(x, tocha.tensor { 2 }, 2, 1) }, { x }, { create_graph = true })[1]
    helpers.fails(function() g:sum():backward() end, "no second derivative")
  end)

  it("refuse offsets of bags that count from 0, or fall", function()
    local ids, weight = tensor { 1, 2, 1 }, ones(2, 2)
    helpers.fails(function() return F.embedding_bag(ids, weight, tocha.tensor { 0, 2 }) end, "needs + 1")
    helpers.fails(function() return F.embedding_bag(ids, weight, tocha.tensor { 1, 3, 2 }) end, "offsets[3] is 2")
  end)
end)

describe("sampling and bags", function()
  it("give the same bits on any number of threads", function()
    local before = tocha.get_num_threads()
    finally(function() tocha.set_num_threads(before) end)
    local image, grid = tocha.randn(2, 5, 30, 40):requires_grad_(), tocha.rand(2, 50, 61, 2) * 2.4 - 1.2
    local ids, weight = tocha.randint(1, 50, { 300, 9 }), tocha.randn(50, 33)
    local results = {}
    for i, threads in ipairs { 1, 3 } do
      tocha.set_num_threads(threads)
      local y = F.grid_sample(image, grid)
      results[i] =
        { y:detach(), tocha.autograd.grad({ y }, { image }, { y:detach() })[1], F.embedding_bag(ids, weight) }
    end
    for k, expected in ipairs(results[1]) do
      helpers.same(expected, results[2][k])
    end
  end)
end)
