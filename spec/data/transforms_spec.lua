local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local T, same, close, fails = tocha.transforms, helpers.same, helpers.close, helpers.fails

local RECORDED = tocha.load("spec/data/transforms.safetensors")

-- These only move or rescale bytes. Others may round a byte the other way.
local EXACT = { CenterCrop = true, Pad = true, RandomCrop = true, RandomHorizontalFlip = true, ToDtype = true }

helpers.each_device("a transform", function(device)
  local image = RECORDED.image:to(device)

  local function copies(count, t) return (t or image):unsqueeze(1):expand(count, -1, -1, -1) end

  --- How many images of a batch have each set of pixels, and how many such sets there are.
  local function tally(batch)
    local counts, kinds = {}, 0
    for _, one in ipairs(batch:cpu():unbind(1)) do
      local bytes = one:tobytes()
      counts[bytes], kinds = (counts[bytes] or 0) + 1, kinds + (counts[bytes] and 0 or 1)
    end
    return counts, kinds
  end

  before_each(function() tocha.manual_seed(1) end)

  for key, expected in pairs(RECORDED) do
    local dtype, source, name = key:match("^(%w+) ((%a+).*)")
    if dtype then
      it(("%s agrees with torchvision on %s, alone and in batches"):format(source, dtype), function()
        local transform = assert(load("return " .. source, source, "t", T))()
        local input = dtype == "uint8" and image or image / 255
        local tolerance = expected:is_floating_point() and 1e-5 or EXACT[name] and 0 or 1
        for _, shape in ipairs { {}, { 2 }, { 2, 1 }, { 0 } } do
          local function batch_of(t) return t:expand(table.move(t.shape, 1, 3, #shape + 1, { table.unpack(shape) })) end
          local found, wanted = transform(batch_of(input)), batch_of(expected)
          assert.same({ wanted.shape, wanted.dtype, device }, { found.shape, found.dtype, found.device })
          assert((found:cpu():double() - wanted:double()):abs():le(tolerance):all())
        end
      end)
    end
  end

  for source in
    ([[RandomCrop(4, 2); RandomResizedCrop(4); ColorJitter(0.4, 0.4, 0.4, 0.1); GaussianBlur(3, {0.5, 2});
      RandomErasing{p = 1, value = "random"}; RandomRotation(180); RandomAffine(0, {0.4, 0.4})]]):gmatch(
      "[^;%s][^;]*"
    )
  do
    it(source .. " draws for each image apart, repeats with the seed, and leaves its input", function()
      local transform, batch = assert(load("return " .. source, source, "t", T))(), copies(12, image / 255):clone()
      local first = transform(batch)
      assert(select(2, tally(first)) > 8)
      tocha.manual_seed(1)
      close(first, transform(batch:cpu()), 1e-4)
      same(copies(12, image / 255), batch)
    end)
  end

  it("changes the share of images that its probability says", function()
    local flip, mirror = T.RandomVerticalFlip(1), function(t) return t:flip(-2) end
    for _, transform in ipairs {
      T.RandomVerticalFlip(0.25),
      T.RandomApply({ flip }, 0.25),
      T.RandomChoice({ mirror, T.Lambda(tocha.clone) }, { 1, 3 }),
    } do
      local counts, kinds = tally(transform(copies(400)))
      assert(kinds == 2 and math.abs(counts[image:cpu():flip(2):tobytes()] - 100) < 30)
    end
  end)

  it("makes the share of images gray that its probability says", function()
    local counts, kinds = tally(T.RandomGrayscale(0.25)(copies(400)))
    assert(kinds == 2 and math.abs(counts[image:cpu():tobytes()] - 300) < 30)
  end)

  it(
    "crops at every place that fits",
    function() assert.equal(6, select(2, tally(T.RandomCrop { 6, 8 }(copies(100))))) end
  )

  it("crops and erases rectangles of the area and the aspect that it is given", function()
    local columns = tocha.range(1, 40, { device = device }):float():expand(1, 30, 40)
    local cut = T.RandomResizedCrop(20, { 1 / 6, 1 / 6 }, { 2, 2 }, "nearest")(columns)
    assert.equal(19, (cut:amax() - cut:amin()):item())
    local erased = T.RandomErasing(1, { 1 / 6, 1 / 6 }, { 2, 2 })(columns):eq(0)[1]
    assert.same({ 20, 10 }, { erased:any(2):sum():item(), erased:any(1):sum():item() })
  end)

  it("is composed of transforms and functions, and passes labels on", function()
    local steps = T.Compose { T.ToImage(), T.ToTensor(), function(t) return t * 2 end, T.Normalize(1, 0.5) }
    local found, label = steps(image[1], 7)
    close((image[1] / 255 * 4 - 2):unsqueeze(1), found, 1e-6)
    assert.equal(7, label)
    assert.matches("Normalize(1, 0.5)", tostring(steps), 1, true)
    assert.same({ 3, 2, 2 }, { table.unpack(T.RandomApply({ T.CenterCrop(2) }, 1)(image).shape) })
  end)

  it("mixes labels in the shares in which it mixes images", function()
    local labels = tocha.arange(60, { device = device }) % 2 + 1
    local images = (labels - 1):float():view(-1, 1, 1, 1):expand(-1, 3, 8, 9)
    for _, class in ipairs { T.MixUp, T.CutMix } do
      local mixed, shares = class { num_classes = 2 }(images, labels)
      close(mixed:mean { 2, 3, 4 }, shares:select(2, 2), 1e-5)
      close(tocha.ones(60), shares:sum(2), 1e-6)
      assert(select(2, tally(mixed)) > 30)
    end
  end)

  it("draws MixUp's shares from the beta distribution", function()
    local images = (tocha.arange(3000, { device = device }) % 2):float():view(-1, 1, 1, 1)
    for _, alpha in ipairs { 0.2, 4 } do
      local variance = T.MixUp(alpha)(images, images:view(-1, 1)):var():item()
      assert(math.abs(variance * (8 * alpha + 4) - 1) < 0.08)
    end
  end)

  it("names what is wrong with its settings or its input", function()
    for cause, attempt in pairs {
      ["size must be an integer from 1, or {height, width}"] = function() T.Resize { 1, 2, 3 } end,
      ["a sequence of transforms or functions"] = function() T.Compose { 1 } end,
      ["kernel_size must be odd"] = function() T.GaussianBlur(4) end,
      ["hue must be"] = function() T.ColorJitter { hue = 0.6 } end,
      ["a weight for each of the 1"] = function() T.RandomChoice({ print }, { 1, 2 }) end,
      ["{channels, height, width}"] = function() T.Resize(4)(image[1]) end,
      ["no pixels"] = function() T.Resize(4)(image:narrow(2, 1, 0)) end,
      ["put ToDtype"] = function() T.Normalize(0, 1)(image) end,
      ["mean has 2 values, but the image has 3"] = function() T.Normalize({ 0, 0 }, 1)(image:float()) end,
      ["1 or 3 channels, not 7"] = function() T.Grayscale()(image:permute(2, 3, 1)) end,
      ["pad_if_needed"] = function() T.RandomCrop(8)(image) end,
      ["keep their shape"] = function() T.RandomApply { T.CenterCrop(2) }(copies(20)) end,
      ["one image at a time"] = function() T.RandomRotation(9, { expand = true })(copies(2)) end,
      ["need num_classes"] = function() T.CutMix()(copies(1), tocha.tensor { 1 }) end,
    } do
      fails(attempt, "transforms_spec.lua", cause)
    end
  end)
end)

helpers.each_device("interpolate of uint8", function(device)
  it("is each axis in floats, rounded, for any size and strides", function()
    local interpolate = tocha.nn.functional.interpolate
    tocha.manual_seed(1)
    local images = tocha.randint(0, 256, { 2, 75, 131, 3 }):byte():permute(1, 4, 2, 3)
    for _, mode in ipairs { "bilinear", "bicubic", "nearest" } do
      for _, size in ipairs { { 33, 67 }, { 150, 5 }, { 75, 200 }, { 1, 131 } } do
        local function pass(t, height)
          local options = { size = { height, size[2] }, mode = mode, antialias = mode ~= "nearest" }
          return interpolate(t, options)
        end
        local function rounded(t) return (t + 0.5):floor():clamp(0, 255) end
        local errors = (pass(images:to(device), size[1]):cpu() - rounded(
          pass(rounded(pass(images:double(), 75)), size[1])
        )):abs()
        assert(errors:amax():item() <= 2 and errors:mean():item() < 0.01)
      end
    end
  end)
end)
