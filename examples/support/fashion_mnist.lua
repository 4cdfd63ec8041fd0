-- Reads Fashion-MNIST: grey images of 28 by 28 pixels, of ten kinds of clothes.
local program = require "support.program"
local tocha = require "tocha"

local fashion_mnist = {}

fashion_mnist.LIMIT = { "limit", "N", "use only the first N images of each set" }
fashion_mnist.DATA = { "data", "FOLDER", "the four .gz files; by default in $FASHION_MNIST, or where Debian puts them" }

--- The images of "train" or "t10k" as bytes, {count, height, width}, and their labels, which count from 0.
function fashion_mnist.read(options, name)
  local folder = options.data or os.getenv("FASHION_MNIST") or "/usr/share/datasets/fashion-mnist"
  local advice = "\nInstall Debian's dataset-fashion-mnist (make demo does), or name its folder with --data."
  local images = program.try(advice, tocha.io.read_idx, ("%s/%s-images-idx3-ubyte.gz"):format(folder, name))
  local labels = program.try(advice, tocha.io.read_idx, ("%s/%s-labels-idx1-ubyte.gz"):format(folder, name))
  if images.ndim ~= 3 or labels.ndim ~= 1 or #images ~= #labels or #images == 0 then
    local text = "%s: images of shape %s do not go with labels of shape %s"
    program.stop(text:format(folder, images.shape, labels.shape))
  end
  local first = { { 1, options.limit or -1 } }
  return images[first], labels[first]
end

--- A set for training, on the options' device: pixels from 0 to 1, {count, 1, height, width}, and labels from 1.
function fashion_mnist.dataset(options, name)
  local images, labels = fashion_mnist.read(options, name)
  images, labels = images:to(options.device), labels:to(options.device)
  return tocha.data.TensorDataset(images:float():div_(255):unsqueeze(2), labels:long() + 1)
end

--- The percentage of a dataset that the model labels correctly. It leaves the model in evaluation mode.
--- Several processes take a share each.
function fashion_mnist.accuracy(model, dataset, batch_size)
  local _ <close> = tocha.no_grad()
  local dist, correct = tocha.distributed, tocha.tensor(0, { device = dataset.tensors[1].device })
  local share = dist.is_initialized() and tocha.data.DistributedSampler(dataset, { shuffle = false, pad = false })
    or nil
  model:eval()
  for _, images, labels in tocha.data.DataLoader(dataset, batch_size, { sampler = share }):iter() do
    correct = correct + model(images):argmax(2):eq(labels):sum()
  end
  if share then dist.all_reduce(correct) end
  return 100 * correct:item() / #dataset
end

return fashion_mnist
