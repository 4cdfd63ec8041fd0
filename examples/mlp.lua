-- Trains a network with one hidden layer on Fashion-MNIST.
package.path = debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "?.lua;" .. package.path
local fashion_mnist = require "support.fashion_mnist"
local program = require "support.program"
local tocha = require "tocha"

local nn, optim = tocha.nn, tocha.optim

local options = program.options("mlp", {
  program.DEVICE,
  { "epochs", "N", "passes over the training set", default = 10 },
  { "batch", "N", "images in a batch", default = 128 },
  { "lr", "X", "Adam's initial learning rate, which falls along a cosine", default = 0.002 },
  { "seed", "SEED", "of the initialization and the shuffling", default = 123 },
  fashion_mnist.LIMIT,
  fashion_mnist.DATA,
}, { ... })

tocha.manual_seed(options.seed)
local train_set, test_set = fashion_mnist.dataset(options, "train"), fashion_mnist.dataset(options, "t10k")
local loader = tocha.data.DataLoader(train_set, { batch_size = options.batch, shuffle = true })

local pixels = train_set:get(1):numel()
local model = nn.Sequential(nn.Flatten(), nn.Linear(pixels, 256), nn.ReLU(), nn.Linear(256, 10)):to(options.device)
local criterion = nn.CrossEntropyLoss()
local optimizer = optim.Adam(model:parameters(), { lr = options.lr })
local scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, options.epochs)
print(model)
print(("Training on %d images, on %s"):format(#train_set, options.device))

local start, losses = program.seconds(), {}
for epoch = 1, options.epochs do
  model:train()
  local total = 0
  for _, images, labels in loader:iter() do
    optimizer:zero_grad()
    local loss = criterion(model(images), labels)
    loss:backward()
    optimizer:step()
    total = total + loss:detach() -- a tensor, so that no batch waits for the GPU
  end
  scheduler:step()
  local accuracy = fashion_mnist.accuracy(model, test_set, 1000)
  local line = "Epoch %d/%d | loss %.4f | test accuracy %.2f%% | %.1f s"
  losses[epoch] = total:item() / #loader
  print(line:format(epoch, options.epochs, losses[epoch], accuracy, program.seconds() - start))
end
tocha.plot.line(losses, { ylabel = "loss", xlabel = "epoch" })
