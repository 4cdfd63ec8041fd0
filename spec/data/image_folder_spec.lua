local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local ImageFolder = tocha.data.ImageFolder
local same, fails = helpers.same, helpers.fails

describe("ImageFolder", function()
  local scratch = require("spec.support.scratch")()
  local root

  local function shell(command) assert(os.execute(("cd %s && %s"):format(helpers.quote(root), command))) end

  --- Each file is a gray picture whose value is its place in the list.
  local function add(paths)
    for i, path in ipairs(paths) do
      shell("mkdir -p ./" .. helpers.quote(path:match("^(.*)/") or ""))
      tocha.io.write_image(tocha.full({ 2, 3 }, i):byte(), scratch.folder .. "/new.png")
      assert(os.rename(scratch.folder .. "/new.png", root .. "/" .. path))
    end
  end

  local function paths_of(dataset)
    local paths = {}
    for i, sample in ipairs(dataset.samples) do
      paths[i] = sample[1]:sub(#root + 2)
    end
    return paths
  end

  before_each(function()
    root = scratch.folder .. "/my photos"
    assert(os.execute(("rm -rf %s; mkdir %s"):format(helpers.quote(root), helpers.quote(root))))
  end)

  it("numbers the sorted folders from 1, and gives each picture as RGB with its label", function()
    add { "dogs/b.png", "cats/z.png", "dogs/a.png", "Zebras/a.png" }
    local dataset = ImageFolder(root .. "/")
    assert.same({ "Zebras", "cats", "dogs" }, dataset.classes)
    assert.same({ Zebras = 1, cats = 2, dogs = 3 }, dataset.class_to_idx)
    assert.same({ 1, 2, 3, 3 }, dataset.targets)
    assert.same({ "Zebras/a.png", "cats/z.png", "dogs/a.png", "dogs/b.png" }, paths_of(dataset))
    assert.equal(4, #dataset)
    local image, label = dataset:get(-1)
    same(tocha.ones(3, 2, 3):byte(), image)
    assert.equal(3, label)
  end)

  it("passes pictures through a function or a module, into a loader's batches", function()
    add { "a/1.png", "b/1.png", "b/2.png" }
    local dataset = ImageFolder(root, { transform = function(image) return image:float():mean() end })
    local _, means, labels = tocha.data.DataLoader(dataset, 3):iter()()
    same({ 1, 2, 3 }, means)
    same({ 1, 2, 2 }, labels)
    same({ 3, 6 }, ImageFolder(root, { transform = tocha.nn.Flatten() }):get(1).shape)
  end)

  it("loses no picture to a strange name, and no folder to a broken link", function()
    add { "a/1.png", "a/IMG_0002", "b/1.png" }
    helpers.fails(function() return ImageFolder(root) end, "a/IMG_0002 is a picture", "rename it")
    shell("rm a/IMG_0002 && mkfifo a/pipe && ln -s unmounted a/2024")
    helpers.fails(function() return ImageFolder(root) end, "ImageFolder: ", "a/2024: No such file")
    shell("mv a/2024 aa")
    helpers.fails(function() return ImageFolder(root) end, "/aa: No such file")
    shell("rm aa")
    assert.equal(2, #ImageFolder(root))
  end)

  it("takes any case of ending, any name and any depth", function()
    local paths =
      { "été/IMG 1.JPG", "été/b.Jpeg", "été/c.jfif", "été/it's\n100%.png", "été/2024/may.png/a.png" }
    add(paths)
    assert.same(paths, paths_of(ImageFolder(root)))
  end)

  it("passes over what systems and people leave beside the pictures", function()
    add { "a/1.jpg", "a/._1.jpg", "a/.DS_Store", "a/Thumbs.db", "a/notes.txt", "a/1.jpg:Zone.Identifier", "a/clip.mov" }
    add { "a/@eaDir/1.jpg/small.jpg", "__MACOSX/a/1.jpg", ".ipynb_checkpoints/1.png", "cover.png" }
    assert.same({ "a/1.jpg" }, paths_of(ImageFolder(root)))
  end)

  it("follows links, and leaves a loop of them without taking another class's pictures", function()
    add { "a/1.png", "a/deep/2.png", "b/1.png", ".elsewhere/3.png", "cover.png" }
    shell "ln -s ../.elsewhere a/more && ln -s .. a/deep/up && ln -s .. a/root && ln -s ../a/1.png b/2.png"
    shell "ln -s .elsewhere c"
    assert.same({ "a/1.png", "a/deep/2.png", "b/1.png", "b/2.png", "c/3.png" }, paths_of(ImageFolder(root)))
  end)

  it("names a picture of a format that it cannot read, rather than lose it", function()
    add { "a/1.png", "a/2.HEIC" }
    fails(function() ImageFolder(root) end, "ImageFolder: ", "a/2.HEIC: only PNG and JPEG")
  end)

  it("names a damaged picture or a broken link when it is asked for", function()
    add { "a/1.png" }
    shell "touch a/2.jpg && ln -s absent a/3.jpg"
    local dataset = ImageFolder(root)
    fails(function() dataset:get(2) end, "image_folder_spec.lua:", "a/2.jpg: the file is empty")
    fails(function() dataset:get(3) end, "a/3.jpg: No such file")
  end)

  it("says what is wrong with a folder, a position or a transform", function()
    fails(function() ImageFolder(root .. "/absent") end, "ImageFolder: ", "/absent: No such file")
    add { "1.png" }
    fails(function() ImageFolder(root .. "/1.png") end, "Not a directory")
    fails(function() ImageFolder(root) end, "holds no folders")
    add { "a/1.png" }
    fails(function() ImageFolder(root):get(0) end, "positions start at 1")
    fails(function() ImageFolder(root):get(2) end, "no sample 2")
    fails(function() ImageFolder(root, { transform = 1 }) end, "transform must be a function")
    fails(function()
      ImageFolder(root, function() end):get(1)
    end, "returned nothing", "a/1.png")
    shell "mkdir b"
    fails(function() ImageFolder(root) end, "/b holds no PNG or JPEG")
  end)
end)
