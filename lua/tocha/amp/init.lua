-- tocha.amp: automatic mixed precision.
local tocha = require("tocha.core").tocha

local amp = { autocast = tocha.autocast }

return amp
