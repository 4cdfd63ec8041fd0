-- Like `describe`, for specs that cannot run here. Each one that `declare` declares is pending, so each is counted.
local busted = require "busted"

local REGISTER = { "register", "it" }

return function(name, reason, declare)
  busted.describe(name, function()
    local function divert(spec, _, trace)
      busted.publish({ "register", "pending" }, ("%s (skipped: %s)"):format(spec, reason), function() end, trace)
      return nil, false -- keeps the spec from busted's own subscriber
    end
    local subscriber = busted.subscribe(REGISTER, divert, { priority = 1 })
    -- Inner groups are declared as they run, so this lasts until the teardown.
    local function restore() busted.unsubscribe(subscriber.id, REGISTER) end
    busted.teardown(restore)
    local ok, message = pcall(declare)
    if not ok then
      restore()
      error(message, 0)
    end
  end)
end
