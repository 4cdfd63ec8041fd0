-- Trains a small vision transformer on Fashion-MNIST, with augmentation, a warm-up and averaged weights.
package.path = debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "?.lua;" .. package.path
local fashion_mnist = require "support.fashion_mnist"
local program = require "support.program"
local tocha = require "tocha"

local nn, optim, transforms = tocha.nn, tocha.optim, tocha.transforms
local schedules = optim.lr_scheduler

local options = program.options("vision_transformer", {
  program.DEVICE,
  { "epochs", "N", "passes over the training set", default = 5 },
  { "batch", "N", "images in a batch", default = 128 },
  { "patch", "N", "pixels along a patch's side", default = 7 },
  { "layers", "N", "transformer blocks", default = 3 },
  { "lr", "X", "AdamW's highest learning rate", default = 0.002 },
  { "seed", "SEED", "of the weights, the shuffling and the augmentation", default = 123 },
  fashion_mnist.LIMIT,
  fashion_mnist.DATA,
}, { ... })

local WIDTH, HEADS = 64, 4

local VisionTransformer = nn.Module:extend("VisionTransformer")

function VisionTransformer:init(patches)
  self.embed = nn.Conv2d(1, WIDTH, options.patch, { stride = options.patch })
  self.places = nn.Parameter(tocha.randn(patches, WIDTH) * 0.02)
  local settings = { dropout = 0, activation = "gelu", batch_first = true, norm_first = true }
  local block = nn.TransformerEncoderLayer(WIDTH, HEADS, 2 * WIDTH, settings)
  self.encoder = nn.TransformerEncoder(block, options.layers, nn.LayerNorm(WIDTH))
  self.head = nn.Linear(WIDTH, 10)
end

function VisionTransformer:forward(images)
  local tokens = self.embed(images):flatten(3):transpose(2, 3) + self.places
  return self.head(self.encoder(tokens):mean(2))
end

tocha.manual_seed(options.seed)
local train_set, test_set = fashion_mnist.dataset(options, "train"), fashion_mnist.dataset(options, "t10k")
local loader = tocha.data.DataLoader(train_set, { batch_size = options.batch, shuffle = true })
local _, height, width = table.unpack(train_set:get(1).shape)
if options.patch > math.min(height, width) then program.stop("--patch is larger than the images") end

-- A transform takes a whole batch, and draws for each image apart.
local augment = transforms.Compose {
  transforms.RandomCrop({ height, width }, { padding = 1 }),
  transforms.RandomHorizontalFlip(),
  transforms.RandomErasing { p = 0.1 },
}

local model = VisionTransformer((height // options.patch) * (width // options.patch)):to(options.device)
local averaged = optim.swa_utils.AveragedModel(model, { multi_avg_fn = optim.swa_utils.get_ema_multi_avg_fn(0.98) })
local criterion = nn.CrossEntropyLoss { label_smoothing = 0.1 }
local optimizer = optim.AdamW(model:parameters(), { lr = options.lr, weight_decay = 0.05 })
local steps = options.epochs * #loader
local warm_up = steps // 10 + 1
local scheduler = schedules.SequentialLR(optimizer, {
  schedules.LinearLR(optimizer, { start_factor = 0.01, total_iters = warm_up }),
  schedules.CosineAnnealingLR(optimizer, math.max(1, steps - warm_up)),
}, { warm_up })
print(("Training on %d images, on %s"):format(#train_set, options.device))

local losses = {}
for epoch = 1, options.epochs do
  local bar = tocha.progress(#loader, "Epoch " .. epoch)
  for _, images, labels in loader:iter() do
    local loss = criterion(model(augment(images)), labels)
    optimizer:zero_grad()
    loss:backward()
    nn.utils.clip_grad_norm_(model:parameters(), 1)
    optimizer:step()
    scheduler:step()
    averaged:update_parameters(model)
    losses[#losses + 1] = loss:detach()
    bar:step { loss = loss }
  end
  local accuracy = fashion_mnist.accuracy(averaged, test_set, 1000)
  print(
    ("Epoch %d/%d | loss %.4f | test accuracy %.2f%%"):format(epoch, options.epochs, losses[#losses]:item(), accuracy)
  )
end
tocha.plot.line(losses, { ylabel = "loss", xlabel = "step" })
