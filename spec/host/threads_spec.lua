-- `make test-threads` runs this against a module that was built for ThreadSanitizer, which ends a child at a race.
local helpers = require "spec.support.helpers"

local sanitizer = (os.getenv("SANITIZER_RUNTIME") or ""):match(".*libtsan.*")
-- The shell that starts a child would crash with that library in it.
if sanitizer then require("spec.host").unsetenv("LD_PRELOAD") end

-- ThreadSanitizer cannot see how GNU OpenMP's threads wait for each other, so each state computes on its own thread.
local function environment()
  return sanitizer and { LD_PRELOAD = sanitizer, OMP_NUM_THREADS = 1, TSAN_OPTIONS = "halt_on_error=1" } or {}
end

local PRELUDE = [[
  local tocha, embedder, support = require "tocha", require "spec.embedder", require "spec.host.support"
  local in_two_threads = require("spec.cuda_host").in_two_threads
]]

--- Runs Lua in a child, where `both(first, second)` runs two sources at once, each in a state of its own.
local function run(source, variables)
  local both = ("local function both(a, b) return in_two_threads(%q .. a, %q .. (b or a)) end "):format(
    PRELUDE,
    PRELUDE
  )
  return helpers.run_lua(PRELUDE .. both .. source, variables or environment())
end

describe("a loader's workers", function()
  local scratch = require("spec.support.scratch")()

  it("decode for two states at once, past a damaged file, and end with a loop or a state", function()
    -- cp leaks when it has many sources, and would fail under a sanitizer.
    assert(os.execute(("mkdir %s/a && LD_PRELOAD= cp spec/io/images/*/* %s/a"):format(scratch.folder, scratch.folder)))
    scratch.write("a/broken.jpg", "\255\216\255")
    local work = ([[
      local folder = tocha.data.ImageFolder(%q, tocha.transforms.Resize { 4, 4 })
      local loader, total = tocha.data.DataLoader(folder, 3, { num_workers = 3 }), 0
      local next_batch = loader:iter()
      for _ = 1, #loader do
        local ok, _, x = pcall(next_batch)
        total = total + (ok and x:sum():item() or 0)
      end
      for _ in loader:iter() do break end
      unfinished = loader:iter()
      unfinished()
      return "total " .. total]]):format(scratch.folder)
    local output, status = run(("print(both(%q))"):format(work))
    assert.matches("^(total [1-9]%d+)\t%1\n$", output)
    assert.equal(0, status)
  end)
end)

helpers.each_device("two states on two threads", function(device)
  if device == helpers.gpus[2] then return end

  it("train at once, each as it does alone", function()
    local work = ([[
      local nn, device, size = tocha.nn, %q, %d
      tocha.manual_seed(5)
      local model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(),
        nn.Dropout(0.1), nn.Linear(size * size, 3)):to(device)
      local optimizer, total = tocha.optim.Adam(model:parameters()), 0
      for step = 1, size // 2 do
        local labels = embedder.wrap(support.view { 1, 2, 3, 1 }):long():to(device)
        local logits = model(tocha.randn(4, 1, size + 2, size + 2, { device = device }))
        local loss = nn.functional.cross_entropy(logits, labels)
        optimizer:zero_grad()
        loss:backward()
        optimizer:step()
        local square = tocha.randn(size, size, { device = device })
        total = total + loss:item() + tocha.linalg.inv(square:matmul(square.T)):sort(1):sum():item() + #tostring(logits)
        tocha.empty(step << 19, { device = device }):free()
        tocha.cuda.empty_cache()
      end
      return ("total %%a"):format(total)]]):format(device, device == "cpu" and 32 or 4)
    local output, status = run(("local work = %q; print(both(work)); print(both(work, 'return 0'))"):format(work))
    assert.equal(0, status, output)
    local first, second, alone = output:match("^(total %S+)\t(total %S+)\n(total %S+)\t0\n$")
    assert.same({ alone, alone }, { first or output, second })
  end)

  it("pass tensors, which one deletes while the other still makes and frees views of them", function()
    local producer = ([[
      for i = 1, 1000 do
        local t <close> = i %% 3 == 0 and embedder.wrap(support.view { i }) or tocha.empty(i, { device = %q })
        require("spec.cuda_host").send(embedder.to_dlpack(t))
        for _ = 1, i %% 7 do t:view(-1):free() end
      end]]):format(device)
    local consumer = [[
      for i = 1, 1000 do
        local tensor = require("spec.cuda_host").receive()
        if i % 2 == 0 then embedder.delete(tensor) else embedder.from_dlpack(tensor) end
      end]]
    local report =
      "print(embedder.on_loan(), tocha.memory_allocated(), %q ~= 'cpu' and tocha.cuda.memory_allocated(%q) or 0)"
    local output, status = run(("print(both(%q, %q)) "):format(producer, consumer) .. report:format(device, device))
    assert.same({ "nil\tnil\n0\t0\t0\n", 0 }, { output, status })
  end)
end)

helpers.with_gpus(1, "two states on two threads, with an empty kernel cache", function(gpu)
  it("share the workers that compile, and may close with launches postponed", function()
    local folder <close> = require("spec.cuda.support").folder()
    local variables = environment()
    variables.TOCHA_CACHE_DIR, variables.TOCHA_COMPILE_THREADS = folder.path, 3
    local work = ([[
      local x = tocha.tensor({ { 1.0, 2 }, { 3, 4 } }, { device = %q }) + 1
      local total = (x:neg():matmul(x) * 2):abs():sum():item()
      x:exp():sqrt()
      return tostring(total)]]):format(gpu)
    assert.same({ "204.0\t204.0\n", 0 }, { run(("print(both(%q))"):format(work), variables) })
  end)
end)

if sanitizer then
  describe("ThreadSanitizer", function()
    it("sees a race in the module when two states write to one buffer", function()
      local output, status = run [[
        local source = ("local t = embedder.wrap { data = %d, shape = { 1 } }; for i = 1, 20000 do t:add_(1) end")
        both(source:format(support.view({ 0 }).data))]]
      assert.not_equal(0, status)
      assert.matches("data race.*core%.so", output)
    end)
  end)
end
