-- The last rank fails in the way that the argument names, and must take the others with it.
local tocha = require "tocha"

local dist, how = tocha.distributed, arg[1]
if how == "absent" and os.getenv("PMI_RANK") == "2" then return end
if how == "early" then
  -- The failure of a program that a rank runs is not the rank's.
  assert(not os.execute(arg[-1] .. " -l tocha -e 'os.exit(1)'"))
  assert(os.getenv("PMI_RANK") ~= "2", "a failure before joining")
end
dist.init_process_group { timeout = how == "absent" and 1 or nil }
if how == "hang" then
  dist.destroy_process_group()
  dist.init_process_group { timeout = 3 }
end

local function signal(name)
  local stat <close> = assert(io.open("/proc/self/stat"))
  os.execute(("(sleep 0.3; kill -%s %d) &"):format(name, stat:read("n")))
end

local function hang()
  for _ = 1, 600 do
    os.execute("sleep 0.1")
  end
end

local is_signalled = how == "KILL" or how == "INT"
if dist.get_rank() == dist.get_world_size() - 1 then
  if how == "error" then error("the last rank's own message") end
  if how == "leave" then return end
  if is_signalled then
    signal(how)
  else
    hang()
  end
elseif is_signalled then
  hang()
end
dist.all_reduce(tocha.ones(1))
print("a wrong sum")
