-- tocha.models: well-known networks, and published ones by name.
local lazy = require "tocha.support.lazy"

local models = lazy.functions("tocha.models.resnet", { "resnet18", "resnet34", "resnet50" })
models.from_pretrained = lazy.fn("tocha.models.pretrained", "from_pretrained")
models.SentenceEncoder = lazy.fn "tocha.models.sentence_encoder"

return models
