local helpers = require "spec.support.helpers"
local tocha = require "tocha"

helpers.with_gpus(2, "a copy between GPUs", function(first, second)
  local function filled(value, gpu) return tocha.full({ 1000 }, value, { device = gpu }) end

  it("follows the work that makes its source, and precedes the work that uses its target", function()
    local x = filled(1, first)
    for _ = 1, 5 do
      x = ((x + 1):to(second) * 2):to(first)
    end
    assert.equal(94000, x:sum():item())
  end)

  it("precedes a later write to its source, and later use of the source's block", function()
    local x, y = filled(1, first), filled(2, first)
    local copies = { x:to(second), y:to(second) }
    x:fill_(8)
    y:free()
    assert.same({ 9000, 8000 }, { filled(9, first):sum():item(), x:sum():item() })
    assert.same({ 1000, 2000 }, { copies[1]:sum():item(), copies[2]:sum():item() })
  end)

  it("follows earlier reads of its target", function()
    local target = filled(1, second)
    local before = target + 0
    target:copy_(filled(5, first))
    tocha.cuda.synchronize(0)
    assert.same({ 1000, 5000 }, { before:sum():item(), target:sum():item() })
  end)
end)

helpers.with_standin("a copy between GPUs", function(standin, first, second)
  it("does not involve the host", function()
    local x = tocha.ones(1000, { device = first })
    local used = standin.count(x.to, x, second)
    assert.same({ 1, 0, 0, 0 }, { used.copies_between_devices, used.copies_to_host, used.copies_to_device, used.waits })
  end)

  it("works when they cannot reach each other's memory", function()
    local source = [[print(require("tocha").tensor{4, 5}:cuda(0):cuda(1):cuda(0)[2])]]
    assert.equal("5\n", helpers.output_of(source, { STANDIN_PEER_ACCESS = "0" }))
  end)
end)

local function bytes(count) return tocha.randint(0, 256, { count }, { dtype = "uint8" }) end

helpers.with_gpus(1, "a large pageable copy", function(gpu)
  it("arrives whole both ways, whatever is left for the last piece", function()
    for _, count in ipairs { (2 << 20) - 1, 2 << 20, (2 << 20) + 1, (5 << 20) + 12345 } do
      local source = bytes(count + 3)[{ { 4, -1 } }]
      for _, non_blocking in ipairs { false, true } do
        local host = source:clone()
        local moved = host:to(gpu, non_blocking)
        host:zero_()
        assert.is_true(moved:cpu() == source)
      end
    end
  end)

  it("arrives whole in more pieces than there are buffers", function()
    local source, moved = bytes((1 << 20) - 1):tile(72), nil
    helpers.costs({ copies_to_device = 9 }, function() moved = source:to(gpu) end)
    helpers.costs({ copies_to_host = 9 }, function() assert.is_true(moved:cpu() == source) end)
  end)

  it("is one copy when the host's end is pinned already", function()
    local source, target = bytes(4 << 20):pin_memory(), bytes(4 << 20):pin_memory()
    local once = { copies_to_device = 1, copies_to_host = 1, host_allocations = 0 }
    helpers.costs(once, function() assert.is_true(target:copy_(source:to(gpu)) == source) end)
  end)
end)

helpers.with_standin("a large pageable copy", function(standin, gpu)
  it("goes through pinned memory that is used again", function()
    tocha.cuda.empty_cache()
    local source = bytes(1 << 20):tile(72)
    local moved
    local up = standin.count(function() moved = source:to(gpu) end)
    local down = standin.count(moved.cpu, moved)
    assert.is_true(up.host_allocations >= 2 and up.host_allocations <= 4 and down.host_allocations <= 2)
  end)

  it("works when pinned memory runs out", function()
    finally(standin.reset)
    local source = bytes(3 << 20)
    for available = 0, 1 do
      tocha.cuda.empty_cache()
      standin.fail("cuMemHostAlloc", 2, available, -1)
      assert.is_true(source:to(gpu):cpu() == source and source:to(gpu, true):cpu() == source)
    end
  end)
end)
