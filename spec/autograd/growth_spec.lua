-- The work of a backward pass grows in proportion to that of the forward one.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local WIDTH = 3

local function row_number(i, x) return tocha.tensor({ i }, { device = x.device }) end
local function row_index(i, x) return tocha.full({ 1, WIDTH }, i, { device = x.device }) end

local function reading(row_of)
  return function(x)
    local loss = 0
    for i = 1, #x do
      loss = loss + row_of(x, i):sin():sum()
    end
    return loss
  end
end

local function writing(write)
  return function(x)
    local y = x * 2
    for i = 1, #x do
      write(y, i, x[i]:clone())
    end
    return y:sin():sum()
  end
end

-- Each is a function of a matrix, which is the sum of its sines.
local LOOPS = {
  { "reading rows", reading(function(x, i) return x[i] end) },
  { "reading ranges", reading(function(x, i) return x[{ { i, i } }] end) },
  { "reading columns of a transpose", reading(function(x, i) return x.T[{ {}, i }] end) },
  { "reading rows of a reshape", reading(function(x, i) return x:view(1, -1, WIDTH)[1][i] end) },
  { "reading by index tensors", reading(function(x, i) return x[row_number(i, x)] end) },
  { "embedding ids", reading(function(x, i) return tocha.nn.functional.embedding(row_number(i, x), x) end) },
  { "gathering rows", reading(function(x, i) return x:gather(1, row_index(i, x)) end) },
  { "assigning rows", writing(function(y, i, row) y[i] = row end) },
  { "assigning columns of a transpose", writing(function(y, i, row) y.T[{ {}, i }] = row end) },
  { "changing rows in place", writing(function(y, i, row) y[i]:sub_(row) end) },
  { "assigning by index tensors", writing(function(y, i, row) y[row_number(i, y)] = row end) },
  { "scattering rows", writing(function(y, i, row) y:scatter_(1, row_index(i, y), row:unsqueeze(1)) end) },
  { "index_add_", writing(function(y, i, row) y:index_add_(1, row_number(i, y), -row:unsqueeze(1)) end) },
  {
    "changing the pieces of unbind",
    function(x)
      local y = x * 2
      for _, row in ipairs(y:unbind()) do
        row:mul_(0.5)
      end
      return y:sin():sum()
    end,
  },
  {
    "reading each row after writing it",
    function(x)
      local y, loss = tocha.zeros_like(x), 0
      for i = 1, #x do
        y[i] = i > 1 and x[i] + (y[i - 1] - x[i - 1]) or x[i]
        loss = i % 2 == 0 and loss + y[i]:clone():sin():sum() or y[i]:clone():sin():sum() + loss
      end
      return loss
    end,
  },
  {
    "taking the head of what is left",
    function(x)
      local loss = 0
      while #x > 0 do
        loss, x = loss + x[1]:sin():sum(), x[{ { 2, -1 } }]
      end
      return loss
    end,
  },
}

local function matrix(rows, device, dtype)
  return tocha.linspace(-1, 1, rows * WIDTH, { dtype = dtype, device = device }):view(rows, WIDTH):requires_grad_()
end

local function gradient(loss, x, recorded) return tocha.autograd.grad(loss, x, { create_graph = recorded })[1] end

local function bytes_allocated_by(...)
  local bytes = 0
  for _, operation in ipairs(tocha.profile(...).operations) do
    bytes = bytes + operation.bytes
  end
  return bytes
end

for _, loop in ipairs(LOOPS) do
  helpers.each_device("backward after " .. loop[1], function(device)
    it("gives the first and the second derivatives", function()
      local x = matrix(4, device, "float64")
      helpers.close(x:detach():cos(), gradient(loop[2](x), x))
      helpers.close(-x:detach():sin(), gradient(gradient(loop[2](x), x, true):sum(), x))
    end)
  end)

  it("backward after " .. loop[1] .. " takes ten times the memory traffic for ten times the rows", function()
    -- Adding to halves by index widens all of the target, in the forward pass too.
    local half = loop[1] ~= "index_add_" and { "bfloat16", false } or nil
    for _, way in ipairs { { "float32", false }, { "float32", true }, half } do
      local function traffic(rows)
        local x = matrix(rows, "cpu", way[1])
        return bytes_allocated_by(gradient, loop[2](x), x, way[2])
      end
      local ratio = traffic(400) / traffic(40)
      assert(ratio < 13, ("%s, create_graph %s: %.1f times"):format(way[1], way[2], ratio))
    end
  end)
end

describe("the gradients of rows", function()
  it("reach hooks, retain_grad and autograd.grad on the rows and on the views between", function()
    local x, seen = matrix(2, "cpu"), {}
    local turned = x.T
    local first, second = turned[1], turned[2]
    first:retain_grad()
    second:register_hook(function(g) return g * 5 end)
    turned:register_hook(function(g) seen = g:totable() end)
    local loss = first:sum() + 2 * second:sum()
    helpers.same({ 1, 1 }, tocha.autograd.grad(loss, { x, first }, { retain_graph = true })[2])
    loss:backward()
    helpers.same({ { 1, 1 }, { 10, 10 }, { 0, 0 } }, seen)
    helpers.same({ { 1, 1 }, { { 1, 10, 0 }, { 1, 10, 0 } } }, { first.grad:totable(), x.grad:totable() })
  end)

  it("change no gradient that the program gave", function()
    local x, seed = matrix(2, "cpu"), tocha.ones(2, WIDTH)
    local y = x * 1
    y[1] = 0
    tocha.autograd.grad({ y, y[2] }, x, { grad_outputs = { seed, seed[1] }, retain_graph = true })
    y:backward(seed)
    helpers.same(tocha.ones(2, WIDTH), seed)
  end)

  it("pass through a reshape that the whole gradient's strides do not allow", function()
    local x = matrix(2, "cpu", "float64")
    local y = x:t():contiguous()
    local flat = y:view(-1)
    local loss = (y:t() * x:detach():ne(9)):sum() + flat[2] * 3 + flat[5]
    helpers.same({ { 1, 1, 2 }, { 4, 1, 1 } }, gradient(loss, x))
  end)
end)

it("ten times the hooks take ten times the work to add, run and remove", function()
  local function instructions(count)
    local x, handles, total = matrix(1, "cpu"), {}, 0
    debug.sethook(function() total = total + 1 end, "", 100)
    for i = 1, count do
      handles[i] = x:register_hook(function() end)
    end
    x:sum():backward()
    for _, handle in ipairs(handles) do
      handle:remove()
    end
    debug.sethook()
    return total
  end
  assert.is_true(instructions(2000) < 12 * instructions(200))
end)
