local helpers = require "spec.support.helpers"
local recorded = require "spec.nn.recorded"
local tocha = require "tocha"

local nn, same, fails = tocha.nn, helpers.same, helpers.fails
local HERE = "module_spec.lua:"

local function weight(...) return nn.Parameter(tocha.ones(...)) end

local function names(iterator)
  local found = {}
  for name in iterator do
    found[#found + 1] = name
  end
  return table.concat(found, " ")
end

local function keys(module) return table.concat(recorded.sorted_keys(module:state_dict()), " ") end

describe("a module's class", function()
  it("passes arguments to init, and all of them and all results through forward", function()
    local Swap = nn.Module:extend("Swap")
    function Swap:init(extra) self.extra = extra end
    function Swap:forward(a, b) return b, a, self.extra, nil end
    same({ 2, nil, 7, n = 4 }, table.pack(Swap(7)(nil, 2)))
  end)

  it("can extend a layer or a container", function()
    local Doubled = nn.Linear:extend("Doubled")
    function Doubled:forward(x) return 2 * nn.Linear.forward(self, x) end
    local Stack = nn.Sequential:extend("Stack")
    function Stack:init() nn.Sequential.init(self, Doubled(2, 1, false)) end
    local stack = Stack()
    nn.init.ones_(stack[-1].weight)
    same({ 4 }, stack(tocha.ones(2)))
    same("Stack\n  0: Doubled(2, 1, {bias = false})\n2 parameters", tostring(stack))
  end)

  it("lets forward yield", function()
    local Pause = nn.Module:extend("Pause")
    function Pause.forward(_, x) return x + coroutine.yield(x) end
    local resume = coroutine.wrap(function() return nn.Sequential(Pause(), Pause())(1) end)
    same({ 1, 11, 111 }, { resume(), resume(10), resume(100) })
  end)

  it("explains a missing forward, colon or name", function()
    fails(function() return nn.Module:extend("Net")()(1) end, HERE, "function Net:forward")
    fails(function() return nn.ReLU().parameters() end, HERE, "model:parameters()")
    fails(function() return nn.Module.extend("Net") end, 'nn.Module:extend("Net")')
  end)

  it("lets a module be collected", function()
    local weak = setmetatable({ nn.Sequential(nn.Linear(2, 2)) }, { __mode = "v" })
    collectgarbage()
    assert.is_nil(weak[1])
  end)
end)

describe("a module's fields", function()
  it("count in the order of first assignment", function()
    local m = nn.Module()
    m.z, m.plain = weight(1), tocha.ones(1)
    m.a = nn.Linear(1, 1)
    m.m = nn.Buffer(tocha.ones(1))
    m.b = weight(1)
    m.z = nil
    same("a.weight a.bias b", names(m:named_parameters()))
    m.z = weight(2)
    same("z a.weight a.bias b", names(m:named_parameters()))
    same("z b", names(m:named_parameters { recurse = false }))
    same({ "m", " a", "a" }, { names(m:named_buffers()), names(m:named_modules()), names(m:named_children()) })
    same({ 4, 1, 2, 1 }, { #m:parameters(), #m:buffers(), #m:modules(), #m:children() })
  end)

  it("are searched through plain tables, as those are at each traversal", function()
    local m = nn.Module()
    m.parts = { y = weight(1), x = { weight(1) }, text = "no" }
    m.parts[1], m.parts[2], m.parts[10] = weight(1), 5, weight(1)
    m.optimizer = tocha.optim.SGD { weight(1) }
    same("parts.0 parts.9 parts.x.0 parts.y", names(m:named_parameters()))
    m.parts[true] = weight(1)
    fails(function() return m:parameters() end, HERE, "a string or an integer")
  end)

  it("give tied weights once, but save them under each name", function()
    local shared = nn.Linear(2, 2, false)
    local m = nn.Sequential(shared, shared, nn.Linear(2, 2, false))
    m[3].weight = shared.weight
    same({ "0.weight", "0 2" }, { names(m:named_parameters()), names(m:named_children()) })
    same("0.weight 1.weight 2.weight", keys(m))
  end)

  it("may form cycles", function()
    local m, visits = nn.Sequential(nn.Linear(1, 1, false)), 0
    m[1].owner, m.loop = m, {}
    m.loop.again = m.loop
    m:eval():double():apply(function() visits = visits + 1 end)
    same({ "0.weight", 2, false }, { keys(m), visits, m[1].training })
    assert.matches("owner: Sequential (see above)", tostring(m), 1, true)
  end)

  it("keep a buffer that is given a new value, and refuse a parameter that is given a plain one", function()
    local m = nn.Module()
    m.mean, m.cache, m.w = nn.Buffer(tocha.ones(1)), nn.Buffer(tocha.ones(1), { persistent = false }), weight(1)
    m.mean = m.mean * 3
    same({ "mean w", { 3 }, 2 }, { keys(m), m:state_dict().mean:totable(), #m:buffers() })
    m.w = m.w * 2
    fails(function() return m:parameters() end, HERE, '"w"', "nn.Parameter")
  end)
end)

describe("a module's methods", function()
  it("switch every module's mode, through a train of its own", function()
    local Frozen = nn.Dropout:extend("Frozen")
    function Frozen:train() return nn.Module.train(self, false) end
    local m = nn.Sequential(nn.Sequential(nn.Dropout(1)), Frozen())
    same({ 1 }, m:eval()(tocha.ones(1)))
    same({ 0 }, m:train()(tocha.ones(1)))
    same({ true, true, false }, { m.training, m[1][1].training, m[2].training })
    fails(function() return m:train(1) end, HERE, "true or false")
  end)

  it("let a train of one's own put part of the module back", function()
    local Tuned = nn.Sequential:extend("Tuned")
    function Tuned:train(mode)
      nn.Module.train(self, mode)
      self[1]:eval()
      return self
    end
    local m = nn.Sequential(Tuned(nn.ModuleList { nn.Dropout() }, nn.Dropout())):eval():train()
    same({ false, true }, { m[1][1][1].training, m[1][2].training })
  end)

  it("apply a function to children before their parent", function()
    local order = {}
    nn.Sequential(nn.ReLU(), nn.ModuleList { nn.Tanh() }):apply(function(m) table.insert(order, m.__name) end)
    same({ "ReLU", "Tanh", "ModuleList", "Sequential" }, order)
  end)

  it("zero, drop and switch off gradients", function()
    local m = nn.Linear(2, 1)
    m(tocha.ones(2)):backward()
    m:zero_grad { set_to_none = false }
    same({ { 0, 0 } }, m.weight.grad)
    m:zero_grad()
    assert.is_nil(m.weight.grad)
    assert.is_false(m:requires_grad_(false)(tocha.ones(2)).requires_grad)
  end)

  it("print the tree and the parameter count", function()
    local m = nn.Sequential(nn.Conv2d(1, 8, { 3, 5 }, { padding = 1, bias = false }), nn.Sequential(nn.Linear(100, 10)))
    m[1]:requires_grad_(false)
    local lines = {
      "Sequential",
      "  0: Conv2d(1, 8, {3, 5}, {padding = 1, bias = false})",
      "  1: Sequential",
      "    0: Linear(100, 10)",
      "1,130 parameters, 120 frozen",
    }
    same(table.concat(lines, "\n"), tostring(m))
  end)
end)

describe("Sequential and ModuleList", function()
  it("are sequences", function()
    local a, b, c = nn.ReLU(), nn.Tanh(), nn.Linear(1, 1, false)
    local list = nn.ModuleList({ a }):append(b)
    table.insert(list, 1, c)
    assert.is_true(#list == 3 and list[1] == c and list[-1] == b and list[4] == nil)
    list[-1] = nn.Linear(1, 1, false)
    same("0.weight 2.weight", keys(nn.Sequential(list)))
  end)

  it("give all the last module's results, or with none the input", function()
    same({ 1, 3 }, select(2, nn.Sequential(nn.ReLU(), nn.GRU(2, 3))(tocha.ones(4, 2))).shape)
    same(5, nn.Sequential()(5))
  end)

  it("give another for a range, with the same modules", function()
    local a, b, c = nn.ReLU(), nn.Linear(1, 1, false), nn.Tanh()
    local model = nn.Sequential:extend("Stack")(a, b, c):eval()
    local part = model[{ { 2, -1 } }]
    assert.is_true(getmetatable(part) == nn.Sequential and #part == 2 and part[1] == b and not part.training)
    same(c(b(tocha.ones(1))), part(tocha.ones(1)))
    local list = nn.ModuleList(a, b, c)[{ { 1, 9, step = 2 } }]
    assert.is_true(getmetatable(list) == nn.ModuleList and #list == 2 and list[2] == c)
    assert.is_true(model[tocha.tensor(3)] == c and model[tocha.tensor { 3, 1 }][2] == a)
    same({ 0, 0 }, { #model[{ { 3, 2 } }], #nn.Sequential()[{ {} }] })
    fails(function() return model[{ 1, 2 }] end, HERE, "Stack: ")
    fails(function() model[{ { 1, 2 } }] = part end, HERE, "one module at a time")
  end)

  it("keep whole a lone container that has a forward of its own", function()
    local Residual = nn.Sequential:extend("Residual")
    function Residual:forward(x) return x + nn.Sequential.forward(self, x) end
    same({ 2 }, nn.Sequential(Residual(nn.ReLU()))(tocha.ones(1)))
  end)

  it("give pairs their modules alone", function()
    local relu, found = nn.ReLU(), {}
    for key, module in pairs(nn.Sequential(relu)) do
      found[key] = module
    end
    assert.is_true(found[1] == relu and next(found, 1) == nil and next(found) == 1)
  end)

  it("refuse what is not a module, and position 0", function()
    fails(function() return nn.Sequential(nn.ReLU(), nn.Tanh) end, HERE, "item 2", "the class Tanh")
    fails(function() return nn.Sequential(nn.ReLU(), nil, nn.ReLU()) end, "item 2 must be a module, not nil")
    fails(function() return nn.Sequential { first = nn.ReLU() } end, '"first"')
    fails(function() return nn.Sequential(nn.ReLU())[0] end, HERE, "+ 1")
    fails(function() return nn.ModuleList()(1) end, HERE, "nn.Sequential")
  end)
end)

helpers.each_device("a module's clone", function(device)
  it("has the same structure, values and ties, in memory of its own", function()
    local m = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Linear(2, 2)):to(device):eval()
    m[3].weight, m[3].bias = nn.Parameter(m[1].weight.T, false), m[1].bias
    m[1].extra = { owner = m, plain = tocha.ones(1), [m[2]] = "norm", generator = tocha.Generator(3), fn = print }
    m[1].cache = nn.Buffer(tocha.ones(1), false)
    local x = tocha.ones(3, 2, { device = device })
    m(x):sum():backward()
    local copy = m:clone()
    same(
      { tostring(m), keys(m), names(m:named_buffers()) },
      { tostring(copy), keys(copy), names(copy:named_buffers()) }
    )
    same(m(x), copy(x))
    local extra = copy[1].extra
    assert.is_true(extra.owner == copy and extra[copy[2]] == "norm" and extra.fn == print and not copy[2].training)
    assert.is_true(rawequal(copy[1].bias, copy[3].bias) and copy[1].bias.grad == nil)
    same(tocha.rand(2, { generator = m[1].extra.generator }), tocha.rand(2, { generator = extra.generator }))

    local before = m[1].weight:clone()
    copy[1].weight.data[{ 1, 2 }], extra.plain[1] = 9, 9
    same({ 9, 1, device }, { copy[3].weight:item(2, 1), m[1].extra.plain[1], copy[1].weight.device })
    same(before, m[1].weight)
  end)
end)

describe("many modules", function()
  --- Lua's instructions, in hundreds.
  local function work_of(fn)
    local thread, count = coroutine.create(fn), 0
    debug.sethook(thread, function()
      count = count + 1
      assert(count < 1e5, "it does not end")
    end, "", 100)
    assert(coroutine.resume(thread))
    return count
  end

  it("are each visited once when each holds them all", function()
    local all, calls = {}, 0
    local Node = nn.Linear:extend("Node")
    function Node:train(mode)
      calls = calls + 1
      return nn.Module.train(self, mode)
    end
    for i = 1, 14 do
      all[i] = Node(1, 1)
      all[i].all = all
    end
    local root = all[1]
    work_of(function() return root:eval():clone():load_state_dict(root:double():state_dict()), tostring(root) end)
    same({ 14, false, "float64" }, { calls, all[14].training, all[14].bias.dtype })
  end)

  it("cost no more to move, one by one, for being many", function()
    local layers = {}
    local function cost_among(count)
      for i = #layers + 1, count do
        layers[i] = nn.Linear(1, 1)
      end
      return work_of(function() layers[count]:double() end)
    end
    assert.is_true(cost_among(5) * 2 > cost_among(500))
  end)

  it("work 400 deep, and errors keep their line afterwards", function()
    local Nest = nn.Module:extend("Nest")
    function Nest:init(depth)
      self.inner = depth > 0 and nn.Sequential(Nest(depth - 1), nn.Identity()) or nn.Linear(1, 1)
    end
    function Nest:forward(x) return self.inner(x) + 1 end
    function Nest:train(mode) return (nn.Module.train(self, mode)) end
    local model = Nest(400):eval():clone():double():apply(function() end)
    model:load_state_dict(model:state_dict())
    model(tocha.ones(1):double()):backward()
    same({ { 1 }, false }, { model:parameters()[2].grad:totable(), model:modules()[800].training })
    assert.matches("2 parameters$", tostring(model))
    fails(function() return model(tocha.ones(2)) end, "Linear(1, 1)")
    local function in_tail_position() return nn.Linear(1, 1)(tocha.ones(2)) end
    fails(in_tail_position, HERE .. debug.getinfo(in_tail_position, "S").linedefined)
  end)
end)
