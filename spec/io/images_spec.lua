local helpers = require "spec.support.helpers"
local png = require "spec.support.png"
local tocha = require "tocha"

local read_image, write_image = tocha.io.read_image, tocha.io.write_image
local same, fails = helpers.same, helpers.fails

local function contents(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

local function noise(...) return tocha.randint(0, 256, { ... }, { generator = tocha.Generator(1) }):byte() end

describe("read_image", function()
  local scratch = require("spec.support.scratch")()

  local function read(bytes, ...) return read_image(scratch.write("image", bytes), ...) end

  for line in io.lines("spec/io/images/recorded.txt") do
    local name, mode, height, width, crc = line:match("(%S+) (%a+) (%d+) (%d+) (%x+)")
    it("gives Pillow's pixels for " .. name .. " as " .. mode, function()
      local image = read_image("spec/io/images/" .. name, { mode = mode })
      same({ mode == "gray" and 1 or #mode, tonumber(height), tonumber(width) }, image.shape)
      assert.equal(crc, ("%08x"):format(png.crc(image:tobytes())))
      assert.is_true(image:is_contiguous())
    end)
  end

  for kind, form in pairs {
    gray = { type = 0, samples = 1, 1, 2, 4, 8, 16 },
    colour = { type = 2, samples = 3, 8, 16 },
    palette = { type = 3, samples = 1, 1, 2, 4, 8 },
    ["gray and alpha"] = { type = 4, samples = 2, 8, 16 },
    ["colour and alpha"] = { type = 6, samples = 4, 8, 16 },
  } do
    it("reads a PNG of " .. kind .. " at every depth, interlaced or not", function()
      for _, depth in ipairs(form) do
        local samples = tocha.randint(0, 1 << depth, { 9, 13, form.samples }, { generator = tocha.Generator(depth) })
        local image = { width = 13, height = 9, depth = depth, type = form.type }
        image.pixel = function(x, y) return samples[{ y, x }]:totable() end
        local bytes = depth == 16 and samples >> 8 or samples * 255 // ((1 << depth) - 1)
        if kind == "palette" then
          local palette = noise(1 << depth, 3)
          image.before, bytes = png.chunk("PLTE", palette:tobytes()), palette[samples:squeeze(3) + 1]
        end
        local planes, expected = bytes:permute(3, 1, 2), tocha.full({ 4, 9, 13 }, 255):byte()
        expected[{ { 1, 3 } }] = planes[{ { 1, #planes < 3 and 1 or 3 } }]
        if #planes % 2 == 0 then expected[4] = planes[-1] end
        for _, interlaced in ipairs { false, true } do
          image.interlaced = interlaced
          local options = { dtype = depth == 16 and form.samples < 3 and "uint8" or nil }
          same(expected, read(png.file(image), "rgba", options), depth .. " bits")
          same(expected[{ { 1, 3 } }], read(png.file(image), options), depth .. " bits")
        end
      end
    end)
  end

  it("gives 16-bit samples whole as int32, and merges no grays unless it is asked to", function()
    local function row(type, ...)
      local pixels = { ... }
      return png.file { width = #pixels, height = 1, depth = 16, type = type, pixel = function(x) return pixels[x] end }
    end
    local depths, whole = row(0, { 3 }, { 1000 }), { dtype = "int32" }
    fails(function() read(depths) end, "16-bit grays", '{dtype = "int32"}', '{dtype = "uint8"}')
    same({ { { 3, 1000 } } }, read(depths, "gray", whole))
    same({ { 65535, 65535 } }, read(depths, "rgba", whole)[4])
    same({ { { 0, 3 } } }, read(depths, "gray", { dtype = "uint8" }))
    same({ { { 1, 255 } } }, read(row(0, { 257 }, { 65535 }), "gray"))
    same({ { { 65535, 299 } } }, read(row(2, { 65535, 65535, 65535 }, { 1000, 0, 0 }), "gray", whole))
    fails(function() read(depths, { dtype = "float32" }) end, "dtype must be uint8 or int32")
  end)

  --- A gray PNG of the row {10, 20}.
  local function pair(before, after)
    local function pixel(x) return { 10 * x } end
    return png.file { width = 2, height = 1, depth = 8, type = 0, pixel = pixel, before = before, after = after }
  end

  local function exif(type, count, value)
    return "II*\0" .. string.pack("<I4I2I2I2I4I4", 8, 1, 0x112, type, count, value)
  end

  it(
    "makes a PNG's transparent colour transparent",
    function() same({ { 255, 0 } }, read(pair(png.chunk("tRNS", "\0\20")), "rgba")[4]) end
  )

  it("applies no gamma, and passes over text and profiles unread", function()
    local chunks = png.chunk("gAMA", "\0\1\134\160") .. png.chunk("zTXt", "a\0\0junk") .. png.chunk("iCCP", "a\0\0junk")
    same({ { { 10, 20 } } }, read(pair(chunks), "gray"))
  end)

  it("finds a PNG's orientation before or after the pixels, as a short or a long number", function()
    same({ { { 20, 10 } } }, read(pair(png.chunk("eXIf", exif(3, 1, 2))), "gray"))
    same({ { { 20 }, { 10 } } }, read(pair(nil, png.chunk("eXIf", exif(4, 1, 8))), "gray"))
  end)

  it("leaves a picture as it is stored when its EXIF data make no sense", function()
    local turned = exif(3, 1, 2)
    for _, data in ipairs {
      exif(3, 1, 0),
      exif(3, 1, 9),
      exif(2, 1, 2),
      exif(3, 7, 2),
      "II*\0\255\255\255\255",
      turned:sub(1, -4),
      "XX" .. turned:sub(3),
    } do
      same({ { { 10, 20 } } }, read(pair(png.chunk("eXIf", data)), "gray"))
    end
  end)

  it("reads a JPEG with the quirks of cameras and editors", function()
    local path = "spec/io/images/jpeg/turned-6.jpg"
    local bytes, xmp = contents(path), "http://ns.adobe.com/xap/1.0/\0<x/>"
    same(read_image(path), read(bytes .. "a video, or padding"))
    same(read_image(path), read(bytes:sub(1, -3) .. ("\0"):rep(40) .. bytes:sub(-2)))
    same(read_image(path), read(bytes:sub(1, 2) .. string.pack(">I2I2", 0xffe1, #xmp + 2) .. xmp .. bytes:sub(3)))
  end)

  it("goes by a file's contents, not its name, and reads a pipe", function()
    local path, pipe = "spec/io/images/png/rgb.png", scratch.folder .. "/pipe.jpg"
    assert(os.execute(("mkfifo %s; cat %s > %s &"):format(pipe, path, pipe)))
    same(read_image(path), read_image(pipe))
  end)

  it("reads a large blank picture, which is thousands of times its file", function()
    for _, extension in ipairs { ".png", ".jpg" } do
      local blank = tocha.full({ 1, 1, 1 }, 200):byte():expand(1, 5003, 5001)
      write_image(blank, scratch.folder .. "/blank" .. extension)
      assert.is_true(blank == read_image(scratch.folder .. "/blank" .. extension, "gray"))
    end
  end)

  it("names the modes", function()
    fails(function() read(pair(), "L") end, "read_image: ", '"rgb"', '"gray"', '"rgba"')
  end)
end)

helpers.each_device("write_image", function(device)
  local scratch = require("spec.support.scratch")()

  local function round_trip(t, name, mode)
    write_image(t, scratch.folder .. "/" .. name)
    return read_image(scratch.folder .. "/" .. name, mode)
  end

  it("keeps every pixel in a PNG", function()
    for mode, channels in pairs { gray = 1, rgb = 3, rgba = 4 } do
      same(noise(channels, 7, 5), round_trip(noise(channels, 7, 5):to(device), "a.png", mode))
    end
    same(noise(1, 7, 5), round_trip(noise(7, 5):to(device), "A.PNG", "gray"))
  end)

  it("writes the values of a view, not its storage", function()
    local t = noise(3, 6, 8):to(device)
    for _, view in ipairs { t.mT, t[{ {}, { 2, 6, step = 2 }, { 3, 5 } }], t[1]:expand(3, 6, 8) } do
      same(view:cpu(), round_trip(view, "view.png"))
    end
  end)

  it("keeps a JPEG close, even where the colour changes at every pixel", function()
    for name, image in pairs { ["a.jpg"] = noise(3, 90, 70), ["a.jpeg"] = noise(1, 9, 7) } do
      local loss = (round_trip(image:to(device), name):float() - image):abs():mean():item()
      assert.equal("\255\216", contents(scratch.folder .. "/" .. name):sub(1, 2))
      assert.is_true(loss > 0 and loss < 5)
    end
  end)

  it("says how to mend what it refuses, and leaves the old file", function()
    local function refuses(t, name, ...)
      local path = scratch.write(name, "old")
      fails(function() write_image(t:to(device), path) end, "write_image: ", ...)
      assert.equal("old", contents(path))
    end
    refuses(tocha.rand(3, 4, 5), "a.png", "not float32", ":byte()")
    refuses(noise(8, 9, 3), "a.png", "{8, 9, 3}", ":permute(3, 1, 2)")
    refuses(noise(1, 3, 4, 5), "a.png", "{1, 3, 4, 5}")
    refuses(noise(3, 0, 5), "a.png", "{3, 0, 5}")
    refuses(noise(4, 2, 2), "a.jpg", "no alpha")
    refuses(noise(3, 2, 2), "a.gif", "a.gif: ", ".png, .jpg or .jpeg")
    refuses(noise(1, 65501), "a.jpg", "65500")
    refuses(noise(1, 1):to(device):expand(30000, 30000), "a.png", "over the limit")
  end)

  it("says that the disk is full, early or late in the file", function()
    for _, name in ipairs { "full.png", "full.jpg" } do
      local path = scratch.folder .. "/" .. name
      assert(os.execute("ln -s /dev/full " .. path))
      fails(function() write_image(noise(3, 2, 2):to(device), path) end, name .. ": ", "No space left")
      fails(function() write_image(noise(3, 150, 150):to(device), path) end, name .. ": ", "No space left")
    end
  end)
end)
