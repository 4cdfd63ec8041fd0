-- tocha.amp: automatic mixed precision.
local lazy = require "tocha.support.lazy"
local tocha = require("tocha.core").tocha

local amp = { autocast = tocha.autocast, GradScaler = lazy.fn "tocha.amp.scaler" }

return amp
