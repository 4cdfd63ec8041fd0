-- tocha.models: well-known networks.
local lazy = require "tocha.support.lazy"

return lazy.functions("tocha.models.resnet", { "resnet18", "resnet34", "resnet50" })
