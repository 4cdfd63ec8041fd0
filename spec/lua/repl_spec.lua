-- Drives a real interpreter through a terminal.
local helpers = require "spec.support.helpers"
local terminal = require "spec.terminal"
local tocha = require "tocha"

local PATIENCE = 60000 -- milliseconds; the work that is interrupted would take many times that
local CTRL_C = "\3"

--- Starts `lua5.4 -l tocha` for the running spec.
local function open_session(environment)
  environment = environment or {}
  environment.TERM, environment.OMP_NUM_THREADS = environment.TERM or "dumb", "1"
  local screen, process = terminal.start(helpers.lua_command(environment) .. " -l tocha -i")
  local session, unread = {}, ""

  --- What appears up to the pattern.
  local function await(pattern)
    while not unread:find(pattern) do
      unread = unread .. assert(terminal.read(screen, PATIENCE), "nothing more after: " .. unread)
      -- Readline switches bracketed paste on and off.
      unread = unread:gsub("\r", ""):gsub("\27%[%?2004[hl]", "")
    end
    local shown
    shown, unread = unread:match("^(.-)" .. pattern .. "(.*)")
    return shown
  end

  --- Types a line, and gives what it prints.
  function session.enter(line)
    terminal.type(screen, line .. "\n")
    return await("\n> "):match("\n(.*)") or ""
  end

  --- Types a line, presses Ctrl-C once that has called `begin`, and gives what it prints then.
  function session.interrupt(line, milliseconds)
    terminal.type(screen, line .. "\n")
    await("BEGUN\n")
    assert.is_nil(terminal.read(screen, milliseconds or 200))
    terminal.type(screen, CTRL_C)
    local shown = await("\n> ")
    assert.matches("interrupted!", shown, 1, true)
    return shown
  end

  function session.check(expected, line) assert.equal(expected, session.enter(line)) end

  finally(function() terminal.stop(screen, process) end)
  await("> ")
  session.enter('function begin() print(("begun"):upper()) end')
  return session
end

helpers.each_device("the prompt", function(device)
  if device == helpers.gpus[2] then return end

  it("shows tensors, and keeps them through errors and Ctrl-C in a training loop", function()
    local session = open_session()
    session.enter(("tocha.set_default_device %q"):format(device))
    session.enter "x = tocha.tensor{{1.0, 2.0}}"
    session.check("tensor({{2.0, 4.0}})\t" .. device, "x * 2, x.device")
    assert.matches("^stdin:1: matmul: shapes {1, 2} and {1, 2}", session.enter "x:matmul(x)")
    session.enter "m = tocha.nn.Linear(2, 1); o = tocha.optim.SGD(m:parameters(), 0.01)"
    session.enter "function step() o:zero_grad(); m(x):square():sum():backward(); o:step() end"
    session.interrupt "step(); begin(); while true do step() end"
    session.check("3.0\ttrue", "x:sum():item(), tocha.is_grad_enabled()")
    session.check("true", "for _ = 1, 100 do step() end return m(x):abs():item() < 1e-4")
  end)
end)

describe("Ctrl-C", function()
  local scratch = require("spec.support.scratch")()

  it("stops a product of many minutes, and closes the guard around it", function()
    local session = open_session()
    session.enter "a = tocha.ones(1, 64, 1 << 17):expand(40000, -1, -1)"
    session.interrupt "do local _ <close> = tocha.no_grad(); begin(); y = a:matmul(a.mT) end"
    session.check("nil\ttrue\ttrue", "y, a[1]:eq(1):all(), tocha.is_grad_enabled()")
    session.check("true", "collectgarbage(); return tocha.memory_allocated() < 40e6")
  end)

  it("stops an attention of many minutes, on several threads", function()
    local session = open_session()
    session.enter "tocha.set_num_threads(2); q = tocha.ones(1, 64):expand(1 << 19, -1); v = tocha.ones(1 << 19, 1)"
    session.interrupt "begin(); y = tocha.nn.functional.scaled_dot_product_attention(q, q, v)"
    session.check("nil\t1.0", "y, v[{ -1, 1 }]")
  end)

  it("stops a backward pass of many minutes", function()
    local session = open_session()
    session.enter "x = tocha.tensor(3.0, {requires_grad = true}); y = x"
    session.enter "for _ = 1, 50000 do y = y:expand(1 << 24)[1] * 1 end"
    session.interrupt "begin(); y:backward()"
    session.check("nil\t3.0", "x.grad, y:item()")
    session.check("6.0", "x:square():backward(); return x.grad:item()")
  end)

  it("stops writing or reading a file that would take hours", function()
    local session, sink = open_session(), scratch.folder .. "/sink.npy"
    assert(os.execute(("ln -s /dev/null %s"):format(helpers.quote(sink))))
    session.enter(("x, sink = tocha.ones(1):expand(1 << 44), %q"):format(sink))
    session.interrupt("begin(); tocha.save(x, sink)", 20)
    session.interrupt("begin(); tocha.io.write_csv(x, sink)", 20)
    -- This waits for the keyboard, in a system call.
    session.interrupt "begin(); tocha.io.read_csv '/dev/stdin'"
    session.check("1.0", "x[-1]")
  end)

  it("stops a coroutine, which Lua alone would not", function()
    local session = open_session()
    session.enter "function spin() begin(); while true do tocha.ones(1) end end"
    session.interrupt("tocha.no_grad(coroutine.wrap(spin))", 0)
    session.check("true", "tocha.is_grad_enabled()")
  end)

  it("can be caught, as any error can", function()
    local session = open_session()
    session.enter "a = tocha.ones(1, 64, 1 << 17):expand(40000, -1, -1)"
    local shown = session.interrupt "print(pcall(function() begin(); return a:matmul(a.mT) end)); print 'on'"
    assert.matches("false\t.*interrupted!\non$", shown)
  end)

  it("never leaves a guard's function half entered or half left", function()
    local session = open_session()
    for _ = 1, 60 do
      session.interrupt("begin(); while true do tocha.no_grad(os.clock); tocha.no_grad(rawlen, '') end", 1)
      session.check("true", "tocha.is_grad_enabled()")
    end
  end)

  it("leaves a write in place done or not begun", function()
    local session = open_session()
    session.enter "x = tocha.zeros(2000, 2000)"
    for _ = 1, 5 do
      session.interrupt("begin(); while true do x:add_(x.T:sign() + 1) end", 30)
      session.check("true", "x:amin() == x:amax()")
    end
  end)

  it("is not lost to the collector's pacing, or to the making of results", function()
    local session = open_session()
    for _ = 1, 30 do
      session.interrupt("begin(); while true do tocha.ones(1 << 17):split(1 << 16) end", 2)
    end
  end)

  it("is not seen in a debugger's hook", function()
    local session = open_session()
    session.enter "debug.sethook(function() end, 'crl', 1)"
    session.check("4096.0", "tocha.ones(4096):sum():item()")
  end)

  it("has chances in a large product that change no result", function()
    local threads = tocha.get_num_threads()
    finally(function() tocha.set_num_threads(threads) end)
    tocha.set_num_threads(1)
    for _, shape in ipairs { { 1, 2051, 3000 }, { 3, 1001, 2400 } } do
      local a, b = tocha.randint(0, 3, shape):float(), tocha.randint(0, 3, { shape[1], shape[3], shape[3] }):float()
      local probe = tocha.randint(0, 3, { shape[3], 1 }):double()
      assert.is_true(a:double():matmul(b:double():matmul(probe)) == a:matmul(b):double():matmul(probe))
    end
  end)
end)

describe("a terminal", function()
  it("gets help, and plots that fit its width", function()
    local session = open_session { LC_ALL = "C" }
    assert.matches("^tocha.matmul%(input", session.enter "tocha.help(tocha.matmul)")
    assert.equal(60, #session.enter("tocha.plot.line{1, 2}"):match("[^\n]*%-%-%-[^\n]*"))
  end)

  it("gets an image in colour, unless it asks for none", function()
    local line = "tocha.plot.image({{{1}, {0}}, {{0}, {0}}, {{0}, {1}}}, {width = 1})"
    local environment = { LC_ALL = "C.UTF-8", TERM = "xterm", NO_COLOR = false }
    local session = open_session(environment)
    assert.matches("\27[38;2;255;0;0;48;2;0;0;255m▀\27[0m", session.enter(line), 1, true)
    session.enter "getenv = os.getenv; function os.getenv(name) return name == 'NO_COLOR' or getenv(name) end"
    session.check(":", line)
  end)
end)
