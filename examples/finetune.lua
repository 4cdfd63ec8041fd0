-- Fine-tunes a pretrained ResNet on a folder of photos: trains a new last layer on the features of the frozen rest.
package.path = debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "?.lua;" .. package.path
local photos = require "support.photos"
local pretrained = require "support.pretrained"
local program = require "support.program"
local tocha = require "tocha"

local nn, F = tocha.nn, tocha.nn.functional

local options = program.options("finetune", {
  program.DEVICE,
  { "checkpoint", "FILE", "written after each epoch, and resumed if it is there", default = "finetune.safetensors" },
  { "epochs", "N", "passes over the photos, those of the checkpoint included", default = 30 },
  { "batch", "N", "photos in a batch", default = 32 },
  { "lr", "X", "Adam's learning rate", default = 0.003 },
  { "seed", "SEED", "of the initialization and the shuffling", default = 123 },
  { "all", false, "train on every photo; by default each class's every fifth is held out for a test" },
  photos.RESIZE,
  photos.CROP,
  photos.FILTER,
}, { ... }, { { "folder", "holds a folder of PNG or JPEG files for each class" }, pretrained.WEIGHTS })

local HELD_OUT = 5 -- one photo in so many

local recipe = photos.recipe(options)
local folder = program.try("", tocha.data.ImageFolder, options.folder, photos.transform(options))
if #folder.classes < 2 then program.stop(options.folder .. " has one class, and needs a folder for another") end
local model = pretrained.resnet(options.weights):to(options.device)

tocha.manual_seed(options.seed)
local head = nn.Linear(model.fc.in_features, #folder.classes):to(options.device)
local optimizer, losses = tocha.optim.Adam(head:parameters(), { lr = options.lr }), {}
model.fc = nn.Identity()

local function save()
  local checkpoint = {
    fingerprint = pretrained.fingerprint(model),
    recipe = recipe,
    classes = folder.classes,
    head = head:state_dict(),
    optimizer = optimizer:state_dict(),
    generator = tocha.get_rng_state(),
    losses = losses,
  }
  program.try("", tocha.save, checkpoint, options.checkpoint)
end

local function resume()
  local saved = pretrained.checkpoint(options.checkpoint, model, recipe)
  if table.concat(saved.classes, "/") ~= table.concat(folder.classes, "/") then
    local classes = table.concat(saved.classes, ", ")
    program.stop(("%s is for the classes %s; give another --checkpoint"):format(options.checkpoint, classes))
  end
  head:load_state_dict(saved.head)
  optimizer:load_state_dict(saved.optimizer)
  optimizer.param_groups[1].lr = options.lr
  tocha.set_rng_state(saved.generator)
  losses = saved.losses
  print(("Resuming %s after epoch %d"):format(options.checkpoint, #losses))
end

--- The rest of the network does not change, so it sees each photo only once. A damaged one is left out.
---@param positions integer[]
---@param title string
---@return tocha.Tensor? features, tocha.Tensor? labels
local function features_of(positions, title)
  local _ <close> = tocha.no_grad()
  local bar, features, labels, batch = tocha.progress(#positions, title), {}, {}, {}
  for i, position in ipairs(positions) do
    local ok, input, label = program.pcall(folder.get, folder, position)
    if ok then
      batch[#batch + 1], labels[#labels + 1] = input, label
    else
      io.stderr:write("Leaving out ", input:gsub("^.-read_image: ", ""), "\n")
    end
    if #batch == options.batch or i == #positions and #batch > 0 then
      features[#features + 1], batch = model(tocha.stack(batch):to(options.device)), {}
    end
    bar:step()
  end
  if #labels > 0 then return tocha.cat(features), tocha.tensor(labels, { device = options.device }) end
end

-- Saving now shows a path that cannot be written before the long part.
local existing <close> = io.open(options.checkpoint);
(existing and resume or save)()
if #losses >= options.epochs then
  print("Nothing is left to do; raise --epochs to go on")
  return
end

local for_training, for_test, counts = {}, {}, {}
for position, label in ipairs(folder.targets) do
  counts[label] = (counts[label] or 0) + 1
  table.insert(counts[label] % HELD_OUT == 0 and not options.all and for_test or for_training, position)
end
print(("Training on %d photos of %d classes, on %s"):format(#for_training, #folder.classes, options.device))
local features, labels = features_of(for_training, "Training photos")
if not features then program.stop("no photo could be read") end
local test_features, test_labels
if #for_test > 0 then
  test_features, test_labels = features_of(for_test, "Test photos")
end

local loader = tocha.data.DataLoader(tocha.data.TensorDataset(features, labels), options.batch, true)
for epoch = #losses + 1, options.epochs do
  local total = 0
  for _, x, y in loader:iter() do
    local loss = F.cross_entropy(head(x), y)
    optimizer:zero_grad()
    loss:backward()
    optimizer:step()
    total = total + loss:detach() * #y
  end
  losses[epoch] = total:item() / #labels
  save()
  local correct = test_features and head(test_features):argmax(2):eq(test_labels):sum():item()
  local test = correct and (" | test photos right: %d of %d"):format(correct, #test_labels) or ""
  print(("Epoch %d/%d | loss %.4f%s"):format(epoch, options.epochs, losses[epoch], test))
  io.stdout:flush()
end
tocha.plot.line(losses, { ylabel = "loss", xlabel = "epoch" })
print(("Use it with: classify.lua IMAGE %s --head %s %s"):format(options.weights, options.checkpoint, recipe))
