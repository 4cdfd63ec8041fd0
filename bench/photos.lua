-- photos.lua FOLDER WORKERS: for each line that it reads, makes an epoch of augmented batches and prints their mean.
local tocha = require "tocha"

local T = tocha.transforms
local augment = T.Compose {
  T.RandomResizedCrop(224),
  T.RandomHorizontalFlip(),
  T.ToDtype("float32", { scale = true }),
  T.Normalize({ 0.485, 0.456, 0.406 }, { 0.229, 0.224, 0.225 }),
}
local options = { batch_size = 32, shuffle = true, num_workers = tonumber(arg[2]) }
local loader = tocha.data.DataLoader(tocha.data.ImageFolder(arg[1], augment), options)

while io.read() do
  local total = 0
  for _, images in loader:iter() do
    total = total + images:mean():item()
  end
  print(total / #loader)
  io.flush()
end
