-- What the programs of this folder share. Each runs on every rank, on the kind of device that its argument names.
local compare = require "spec.support.compare"
local tocha = require "tocha"

local dist = tocha.distributed
dist.init_process_group { timeout = 120 }

local this = { rank = dist.get_rank(), size = dist.get_world_size() }
this.device = arg[1] == "cuda" and "cuda:" .. dist.get_local_rank() % tocha.cuda.device_count() or "cpu"

local function plain(value) return tocha.is_tensor(value) and value:totable() or value end

function this.same(expected, actual, label, tolerance)
  if tocha.is_tensor(expected) and expected.dtype == actual.dtype and expected:equal(actual:to(expected)) then
    return
  end
  local found = compare.difference(plain(expected), plain(actual), tolerance or 0)
  if found then error(("%s, on rank %d: %s"):format(label, this.rank, found), 2) end
end

function this.fails(text, fn, ...)
  local ok, message = pcall(fn, ...)
  if ok or not message:find(text, 1, true) then error(("expected %q, got %s"):format(text, message), 2) end
end

function this.finish()
  dist.destroy_process_group()
  if this.rank == 0 then print("passed on " .. this.size) end
end

return this
