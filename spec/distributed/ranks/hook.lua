-- A hook's collective comes before a bucket on the rank that uses the second layer, and after it on the others.
local this = require "spec.distributed.ranks.rank"
local tocha = require "tocha"

local nn, device = tocha.nn, this.device
local count, net = tocha.ones(1, { device = device }), nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1)):to(device)
function net:forward(x, has_hook)
  local y = self[this.rank == 0 and 2 or 1](x)
  if has_hook then y:register_hook(function() tocha.distributed.all_reduce(count) end) end
  return y
end
local model = nn.parallel.DistributedDataParallel(net, { bucket_cap_mb = 1e-6 })
-- The first pass loads the kernels, which may wait for the GPU.
for _, has_hook in ipairs { false, true } do
  model:zero_grad()
  model(count:clone(), has_hook):sum():backward()
end
this.same({ this.size }, count, "a sum in a hook")
this.same({ 1 / this.size }, net[2].bias.grad, "a gradient beside that sum", 1e-6)
this.finish()
