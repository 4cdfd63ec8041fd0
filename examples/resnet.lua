-- Trains ResNet-34 on Fashion-MNIST: alone, or on several processes under mpiexec or srun.
package.path = debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "?.lua;" .. package.path
local fashion_mnist = require "support.fashion_mnist"
local program = require "support.program"
local tocha = require "tocha"

local F, dist = tocha.nn.functional, tocha.distributed

program.join_ranks()
local options = program.options("resnet", {
  program.DEVICE,
  program.AMP,
  { "epochs", "N", "passes over the training set", default = 10 },
  { "batch", "N", "images in a batch, over all processes", default = 128 },
  { "lr", "X", "Adam's learning rate", default = 0.01 },
  { "seed", "SEED", "of the initialization and the shuffling", default = 123 },
  fashion_mnist.LIMIT,
  fashion_mnist.DATA,
}, { ... })

tocha.manual_seed(options.seed)
local train_set, test_set = fashion_mnist.dataset(options, "train"), fashion_mnist.dataset(options, "t10k")

local sampler = tocha.data.DistributedSampler(train_set, { seed = options.seed })
local batch_size = options.batch // dist.get_world_size()

-- Batch normalization needs more than one value of each channel, and the last stage has one pixel an image.
if math.min(batch_size, #sampler) < 2 then program.stop("a batch needs two images or more on each process") end
local leaves_one = #sampler % batch_size == 1
local loader = tocha.data.DataLoader(train_set, { batch_size = batch_size, sampler = sampler, drop_last = leaves_one })

local network = tocha.models.resnet34({ num_classes = 10, in_channels = 1 }):to(options.device)
local model = tocha.nn.parallel.DistributedDataParallel(network)
local optimizer = tocha.optim.Adam(model:parameters(), { lr = options.lr })
print(("Training ResNet-34 on %d images, on %s"):format(#train_set, options.device))
local autocast, scaler = program.precision(options)

local start, losses = program.seconds(), {}
for epoch = 1, options.epochs do
  model:train()
  sampler:set_epoch(epoch)
  local title = ("Epoch %d/%d"):format(epoch, options.epochs)
  local bar = tocha.progress(#loader, title)
  for batch, images, labels in loader:iter() do
    optimizer:zero_grad()
    local loss = autocast(function() return F.cross_entropy(model(images), labels) end)
    scaler:scale(loss):backward()
    scaler:step(optimizer)
    scaler:update()
    if batch % 50 == 1 then
      print(("%s | batch %3d/%d | loss %.4f"):format(title, batch, #loader, loss:item()))
      io.stdout:flush()
    end
    losses[#losses + 1] = loss:detach()
    bar:step { loss = loss }
  end
  local accuracy = autocast(fashion_mnist.accuracy, model, test_set, options.batch)
  print(("%s | test accuracy %.2f%% | %.0f s"):format(title, accuracy, program.seconds() - start))
  io.stdout:flush()
end
if dist.get_rank() == 0 then tocha.plot.line(losses, { ylabel = "loss", xlabel = "batch" }) end
dist.destroy_process_group()
