local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local fails = helpers.fails

--- `enter([fn])` turns on the state that `is_on` reads, and `leave([fn])` turns it off.
local function describe_guard(enter, leave, is_on)
  it("acts at once, and ends with its block", function()
    do
      local _ <close> = enter()
      assert.is_true(is_on())
      do
        local _ <close> = leave()
        assert.is_false(is_on())
      end
      assert.is_true(is_on())
    end
    assert.is_false(is_on())
  end)

  it("calls a function and returns all its results", function()
    assert.same({ true, nil, 3, nil, n = 4 }, table.pack(enter(function() return is_on(), nil, 3, nil end)))
    assert.is_false(is_on())
  end)

  it("ends when an error passes, which stays as it was", function()
    local raised = {}
    assert.is_true(rawequal(raised, select(2, pcall(enter, function() error(raised) end))))
    assert.is_false(is_on())
    fails(function()
      local _ <close> = enter()
      error("stop")
    end, "stop")
    assert.is_false(is_on())
  end)

  it("lets its function yield, and does not hold while that is suspended", function()
    local step = coroutine.wrap(function()
      return enter(function() return coroutine.yield(is_on()), is_on() end)
    end)
    assert.is_true(step())
    assert.is_false(is_on())
    assert.same({ "sent", true }, { step("sent") })
    assert.is_false(is_on())
  end)

  it("holds in a coroutine that its own resumes, unless that has its own", function()
    local inner = coroutine.wrap(function()
      coroutine.yield(is_on())
      local _ <close> = leave()
      while true do
        coroutine.yield(is_on())
      end
    end)
    enter(function()
      assert.is_true(inner())
      assert.is_false(inner())
      assert.is_true(is_on())
    end)
    -- The outer guard is the newer one here.
    enter(function() assert.is_false(inner()) end)
  end)

  it("ends with a coroutine that dies, is closed or is collected", function()
    local function start(finish)
      local thread = coroutine.create(function()
        local _ <close> = enter()
        finish()
      end)
      coroutine.resume(thread)
      assert.is_false(is_on())
      return thread
    end
    start(error)
    coroutine.close(start(coroutine.yield))
    local threads = setmetatable({ start(coroutine.yield) }, { __mode = "v" })
    collectgarbage()
    collectgarbage()
    assert.is_nil(threads[1])
    for _ = 1, 20 do
      assert.is_false(coroutine.wrap(is_on)())
    end
  end)

  it("does nothing when it is closed a second time", function()
    local guard = enter()
    do
      local _ <close> = guard
    end
    enter(function()
      do
        local _ <close> = guard
      end
      assert.is_true(is_on())
    end)
    assert.is_false(is_on())
  end)

  it("nests a hundred deep", function()
    local function descend(depth)
      local _ <close> = (depth % 2 == 0 and enter or leave)()
      if depth < 100 then descend(depth + 1) end
      assert.equal(depth % 2 == 0, is_on())
    end
    descend(1)
    assert.is_false(is_on())
  end)
end

describe("autocast", function()
  local x = tocha.ones(1, 1)
  local function enter(...) return tocha.autocast("cpu", ...) end
  local function leave(...) return tocha.autocast("cpu", { enabled = false }, ...) end
  describe_guard(enter, leave, function()
    assert.equal(tocha.is_autocast_enabled("cpu"), x:mm(x).dtype == "bfloat16")
    return tocha.is_autocast_enabled("cpu")
  end)
end)

describe("no_grad", function()
  local x = tocha.ones(1, { requires_grad = true })
  describe_guard(tocha.no_grad, tocha.enable_grad, function()
    assert.equal(tocha.is_grad_enabled(), (x * 2).requires_grad)
    return not tocha.is_grad_enabled()
  end)

  it("prints what it is and how to end it", function()
    local guard = tocha.no_grad()
    local text = tostring(guard)
    assert(load(text:match("tocha%.set_grad_enabled%b()"), "", "t", { tocha = tocha }))()
    assert.is_true(tocha.is_grad_enabled())
    do
      local _ <close> = guard
    end
    assert.matches("guard of no_grad: no gradients.*<close>", text)
    assert.equal("a closed guard of no_grad", tostring(guard))
  end)

  it("holds through a chain of coroutines, among many that are suspended in guards", function()
    local suspended = {}
    for i = 1, 100 do
      suspended[i] = coroutine.create(tocha.no_grad)
      coroutine.resume(suspended[i], coroutine.yield)
    end
    local function through(depth, fn)
      if depth == 0 then return fn() end
      if depth % 2 == 0 then return coroutine.wrap(through)(depth - 1, fn) end
      return select(2, assert(coroutine.resume(coroutine.create(through), depth - 1, fn)))
    end
    local function inside(guard, fn)
      return function() return guard(through, 3, fn) end
    end
    assert.is_true(through(3, tocha.is_grad_enabled))
    assert.is_false(through(3, inside(tocha.no_grad, tocha.is_grad_enabled)))
    assert.is_true(through(3, inside(tocha.no_grad, inside(tocha.enable_grad, tocha.is_grad_enabled))))
  end)

  it("refuses what cannot be called", function()
    fails(function() tocha.no_grad(5) end, "no_grad: ")
  end)
end)

describe("set_grad_enabled", function()
  it("returns a guard", function()
    do
      local _ <close> = tocha.set_grad_enabled(false)
      assert.is_false(tocha.is_grad_enabled())
    end
    assert.is_true(tocha.is_grad_enabled())
  end)

  it("lasts when its guard is dropped, without piling up", function()
    finally(function() tocha.set_grad_enabled(true) end)
    local function heap_after(rounds)
      for _ = 1, rounds do
        tocha.set_grad_enabled(true)
        tocha.set_grad_enabled(false)
      end
      collectgarbage()
      collectgarbage()
      return collectgarbage("count")
    end
    local before = heap_after(1000)
    assert.is_true(heap_after(50000) < before + 500)
    assert.is_false(tocha.is_grad_enabled())
  end)
end)

helpers.with_gpus(2, "cuda.device", function()
  describe_guard(
    function(...) return tocha.cuda.device(1, ...) end,
    function(...) return tocha.cuda.device(0, ...) end,
    function() return tocha.empty(1, { device = "cuda" }).device == "cuda:1" and tocha.cuda.current_device() == 1 end
  )

  it("is independent of the gradient mode", function()
    local _ <close> = tocha.cuda.device(1)
    tocha.no_grad(function() assert.equal(1, tocha.cuda.current_device()) end)
    tocha.no_grad(function() assert.is_false(tocha.cuda.device(0, tocha.is_grad_enabled)) end)
  end)
end)
