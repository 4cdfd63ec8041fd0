local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local nn, T, same, fails = tocha.nn, tocha.tensor, helpers.same, helpers.fails
local HERE = "state_spec.lua:"

helpers.each_device("load_state_dict", function(device)
  local function fresh() return nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Linear(2, 2)) end

  it("copies into the parameters that are there, across devices and dtypes", function()
    local source, target = fresh():double(), fresh():to(device)
    local parameter = target[3].weight
    same({ {}, {} }, { target:load_state_dict(source:state_dict()) })
    same(source[3].weight:float(), parameter)
    same({ device, true }, { parameter.device, parameter.requires_grad })
  end)

  it("reads the module's own tensors before it writes any", function()
    local m = fresh():to(device)
    local state, first, last = m:state_dict(), m[1].weight:clone(), m[3].weight:clone()
    state["0.weight"], state["2.weight"] = state["2.weight"], state["0.weight"]
    m:load_state_dict(state)
    same(last, m[1].weight)
    same(first, m[3].weight)
  end)

  it("changes nothing when it fails", function()
    local m = fresh():to(device)
    local before = m[1].weight:clone()
    for wanted, change in pairs {
      ["missing keys: 2.bias"] = { "2.bias" },
      ["unexpected keys: 3.bias"] = { "3.bias", tocha.ones(2) },
      ["2.bias has the shape {1} in the state, but {2} in the module"] = { "2.bias", tocha.ones(1) },
      ["2.bias is a table, not a tensor"] = { "2.bias", { 1, 2 } },
    } do
      local state = fresh():state_dict()
      state[change[1]] = change[2]
      fails(function() return m:load_state_dict(state) end, HERE, wanted)
      same(before, m[1].weight)
    end
    fails(function() return m:load_state_dict(fresh()) end, "state_dict()", "a module")
  end)

  it("gives the keys that do not match when it is not strict", function()
    local m = nn.Linear(1, 1):to(device)
    same({ { "weight" }, { "other" } }, { m:load_state_dict({ bias = tocha.ones(1), other = 1 }, { strict = false }) })
    same({ 1 }, m.bias)
  end)

  it("changes nothing when Ctrl-C comes at any instruction, or else everything", function()
    local m, state, count, ok = nn.Linear(1, 1):to(device), { weight = T { { 7 } }, bias = T { 7 } }, 0, false
    while not ok do
      count = count + 13
      local thread = coroutine.create(m.load_state_dict)
      debug.sethook(thread, function() error("interrupted!") end, "", count)
      ok = coroutine.resume(thread, m, state)
      same(m.weight:item() == 7, m.bias:item() == 7)
    end
    same(7, m.bias:item())
  end)

  it("makes no copy on the way", function()
    local m, state = nn.Linear(100, 100):to(device), nn.Linear(100, 100):state_dict()
    for _, row in ipairs(tocha.profile(m.load_state_dict, m, state).operations) do
      assert.is_true(row.bytes < 1000, row.name)
    end
    same(state.weight, m.weight)
  end)

  it("takes a vector of one element for a 0-d tensor", function()
    local norm = nn.BatchNorm1d(1):to(device)
    norm:load_state_dict({ num_batches_tracked = T { 5 } }, false)
    same(T(5), norm.num_batches_tracked)
  end)

  --- One matrix under four names: twice as itself, transposed, and its last row.
  local function tied()
    local m = nn.Module()
    m.a = nn.Parameter(tocha.zeros(2, 3, { device = device }))
    m.b, m.turned, m.row = m.a, nn.Parameter(m.a.T), nn.Buffer(m.a[2])
    return m
  end

  for _, assign in ipairs { false, true } do
    it("needs tied weights only once, under any name that has them all, with assign " .. tostring(assign), function()
      local values = T { { 1.0, 2, 3 }, { 4, 5, 6 } }
      for _, state in ipairs { { a = values }, { b = values }, { turned = values.T:contiguous(), a = values } } do
        local m = tied()
        same({ {}, {} }, { m:load_state_dict(state, { assign = assign }) })
        same(
          { values:totable(), values.T:totable(), { 4, 5, 6 } },
          { m.b:totable(), m.turned:totable(), m.row:totable() }
        )
        same(m.a:data_ptr(), m.turned:data_ptr())
      end
      local m = tied()
      m:load_state_dict({ turned = values.T:contiguous() }, { assign = assign })
      same({ values:totable(), m.turned:data_ptr() }, { m.a:totable(), m.a:data_ptr() })
      fails(
        function() tied():load_state_dict({ row = values[2] }, { assign = assign }) end,
        "missing keys: a, turned, b"
      )
    end)
  end

  it("refuses two values for one tied weight, unless they are equal or both NaN", function()
    local m = tied()
    fails(function() m:load_state_dict { a = tocha.ones(2, 3), b = tocha.zeros(2, 3) } end, HERE, "a and b are tied")
    fails(function() m:load_state_dict { a = tocha.ones(2, 3), row = tocha.zeros(3) } end, "a and row are tied")
    same(0, m.a:sum():item())
    m:load_state_dict { a = tocha.full({ 2, 3 }, tocha.nan), b = tocha.full({ 2, 3 }, tocha.nan):double() }
    assert.is_true(m.row:isnan():all())
  end)

  it("takes any name that leads to a tensor, round a cycle too", function()
    local m = nn.Sequential(nn.Linear(1, 1, false)):to(device)
    m[1].owner = m
    m:load_state_dict { ["0.owner.0.weight"] = T { { 3 } } }
    same({ { 3 } }, m[1].weight)
  end)

  it("takes the tensors themselves with assign, and an optimizer goes on", function()
    local m = nn.Linear(1, 1)
    m.bias.requires_grad = false
    local optimizer = tocha.optim.SGD(m:parameters(), 1)
    local state = tocha.to({ weight = T({ { 2 } }, { dtype = "float64" }), bias = T { 1 }:double() }, device)
    m:load_state_dict(state, { assign = true })
    same({ state.weight:data_ptr(), "float64", false }, { m.weight:data_ptr(), m.bias.dtype, m.bias.requires_grad })
    m(state.bias):backward()
    optimizer:step()
    same({ { { 1 } }, false }, { state.weight:totable(), state.weight.requires_grad })
    fails(function() m:load_state_dict({ weight = T { { 5 } }, bias = T { 5.0 } }, true, true) end, HERE, "int64")
    same({ 1 }, m.bias)
  end)
end)

describe("a new layer's weights", function()
  local function drawn_at_once(draw, ...)
    tocha.manual_seed(3)
    return draw(tocha.empty(300, 200), ...)
  end
  local function new(class)
    tocha.manual_seed(3)
    return class == nn.Linear and nn.Linear(200, 300, false) or class(300, 200)
  end
  local bound = 200 ^ -0.5

  it("are those of the moment when it was made, however they are first used", function()
    local uniform, normal = drawn_at_once(nn.init.uniform_, -bound, bound), drawn_at_once(nn.init.normal_)
    local uses = {
      function(w) return w:clone() end,
      function(w) return w[{ 7, 9 }] end,
      function(w) return w.T:matmul(w) end,
      function(w) return w:sum(1) end,
      function(w) return tocha.cat { w, w } end,
      function(w) return w:mul_(2) end,
      function(w) return w:tobytes() end,
      tocha.fuse(function(w) return w * 2 + 1 end),
      function(w)
        w[5]:normal_()
        return w
      end,
    }
    for _, use in ipairs(uses) do
      for class, values in pairs { [nn.Linear] = uniform, [nn.Embedding] = normal } do
        local weight = new(class).weight:detach()
        tocha.manual_seed(4)
        local expected = use(values:clone())
        tocha.manual_seed(4)
        assert.is_true(expected == use(weight))
      end
    end
  end)

  it("are the later of two draws, and the generator moves on by both", function()
    local expected, after = nn.init.normal_(drawn_at_once(nn.init.uniform_)), tocha.rand(3)
    local weight = nn.init.normal_(new(nn.Linear).weight)
    assert.is_true(tocha.rand(3) == after and weight == expected)
  end)

  helpers.each_gpu("a move", function(gpu)
    it("takes them along, overlapped or not", function()
      for _, non_blocking in ipairs { false, true } do
        local moved = new(nn.Embedding).weight:to { device = gpu, non_blocking = non_blocking }
        assert.is_true(moved:cpu() == drawn_at_once(nn.init.normal_))
      end
    end)
  end)

  it("take no pages when others are assigned in their place", function()
    local output = helpers.output_of [[
      local tocha = require "tocha"
      local function peak_megabytes()
        local file <close> = assert(io.open("/proc/self/status"))
        return file:read("a"):match("VmHWM:%s*(%d+)") // 1024
      end
      local state, before = { weight = tocha.ones(8192, 4096), bias = tocha.ones(8192) }, peak_megabytes()
      local layer = tocha.nn.Linear(4096, 8192)
      layer:load_state_dict(state, { assign = true })
      print(peak_megabytes() - before < 64, layer.weight[{ -1, -1 }]:item())
    ]]
    assert.equal("true\t1.0\n", output)
  end)
end)

helpers.each_gpu("load_state_dict", function(gpu)
  it("changes nothing when a source has failed a check", function()
    local m = nn.Linear(1, 1)
    local before = m.weight:item()
    local bias = tocha.ones(1, { device = gpu })[T({ 5 }, { device = gpu })]
    fails(function() m:load_state_dict { weight = T { { 7.0 } }, bias = bias } end, "5")
    same(before, m.weight:item())
  end)
end)
