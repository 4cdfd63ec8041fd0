-- The gradient of a tensor that was cut into pieces is put together from theirs, with no copy where they allow it.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local attend = tocha.nn.functional.scaled_dot_product_attention

local function columns(x, first, last, step) return x[{ {}, { first, last, step = step } }] end

--- Each cuts a {2, 6} matrix. The last four leave a gap, overlap, interleave, or mix two kinds of piece.
local CUTS = {
  function(x) return x:split({ 1, 3, 2 }, 2) end,
  function(x) return x:unbind(2) end,
  function(x) return { x[2], x[1] } end,
  function(x) return { x:unsqueeze(1)[1] } end,
  function(x) return { columns(x, 4, 6), columns(x, 1, 1), columns(x, 2, 3) } end,
  function(x) return { columns(x, 1, 3), columns(x, 5, 6) } end,
  function(x) return { columns(x, 1, 3), columns(x, 3, 5) } end,
  function(x) return { columns(x, 1, 6, 2), columns(x, 2, 6, 2) } end,
  function(x) return { x[1], x:narrow(1, 2, 1) } end,
}

helpers.each_device("the gradient of pieces", function(device)
  if device == helpers.gpus[2] then return end
  before_each(function() tocha.manual_seed(1) end)

  it("is the sum of each piece's own, wherever theirs lie", function()
    local memory = tocha.randn(48, { device = device })
    local matrix = memory:narrow(1, 3, 12):view(2, 6)
    for n, cut in ipairs(CUTS) do
      local alike, copies, backwards = cut(matrix), {}, {}
      for i, piece in ipairs(alike) do
        copies[i], backwards[i] = piece:clone(), memory:narrow(1, 36 - 6 * i + 1, piece:numel()):view(piece.shape)
      end
      local transposed, expanded = cut(memory:narrow(1, 1, 12):view(6, 2).T), cut(memory:narrow(1, 1, 1):expand(2, 6))
      for _, seeds in ipairs { alike, copies, backwards, transposed, expanded } do
        local x, expected = tocha.zeros(2, 6, { device = device, requires_grad = true }), 0
        for i, seed in ipairs(seeds) do
          expected = expected + tocha.autograd.grad({ cut(x)[i] }, { x }, { seed })[1]
        end
        helpers.same(expected, tocha.autograd.grad(cut(x), { x }, seeds)[1], "cut " .. n)
      end
    end
  end)

  it("shares no memory with a gradient that the program gave", function()
    local x, seed = tocha.zeros(2, 6, { device = device, requires_grad = true }), tocha.ones(2, 6, { device = device })
    tocha.cat(x:chunk(3, 2), 2):backward(seed)
    x.grad:zero_()
    helpers.same(12, seed:sum())
  end)

  it("has a gradient itself", function()
    local x = tocha.randn(2, 6, { device = device, requires_grad = true })
    local first = tocha.autograd.grad(x[1]:pow(3):sum() + x[2]:pow(3):sum(), { x }, { create_graph = true })[1]
    helpers.close(6 * x:detach(), tocha.autograd.grad(first:sum(), { x })[1])
  end)

  it("is right for attention's operands, however they share memory", function()
    for _, cut in ipairs {
      function(x) return x:unbind(1) end,
      function(x) return x.mT:unbind(1) end,
      function(x) return { x[3], x[1], x[2] } end,
      function(x) return { x[1], x[1], x[3] } end,
      function(x) return x:view(2, 3, 12):chunk(3, 3) end,
      function(x) return { x[{ {}, 1 }], x[{ {}, 2 }], x[{ {}, 4 }] } end,
      function(x) return x:view(3, 6, 4):transpose(1, 2):split({ 4, 1, 1 }, 1) end,
    } do
      local x = tocha.randn(3, 6, 4, { device = device, requires_grad = true })
      local function gradient(prepare)
        local q, k, v = table.unpack(cut(x))
        return tocha.autograd.grad(attend(prepare(q), prepare(k), prepare(v)):sin():sum(), { x })[1]
      end
      helpers.close(gradient(tocha.clone), gradient(function(t) return t end))
    end
  end)
end)
