-- tocha.data: datasets, and the loader that makes batches of them.
local lazy = require "tocha.support.lazy"

local data = lazy.functions("tocha.data.datasets", { "Subset", "TensorDataset", "random_split" })
for _, kind in ipairs { "Batch", "Distributed", "Random", "Sequential", "SubsetRandom", "WeightedRandom" } do
  data[kind .. "Sampler"] = lazy.fn("tocha.data.samplers", kind .. "Sampler")
end
data.DataLoader = lazy.fn "tocha.data.loader"
data.ImageFolder = lazy.fn("tocha.data.image_folder", "ImageFolder")

return data
