local helpers = require "spec.support.helpers"
local png = require "spec.support.png"
local tocha = require "tocha"

local SEED = tonumber(os.getenv("TOCHA_SPEC_SEED")) or 20

local function sample(name)
  local file <close> = assert(io.open("spec/io/images/" .. name, "rb"))
  return file:read("a")
end

local function replaced(bytes, at, new) return bytes:sub(1, at - 1) .. new .. bytes:sub(at + #new) end

--- A JPEG whose frame header declares another size.
local function resized(name, height, width)
  return replaced(sample(name), sample(name):find("\255[\192\194]") + 5, string.pack(">I2I2", height, width))
end

--- A PNG of RGB that has the pixels of no row.
local function hollow(height, width, padding)
  local start = png.start { width = width, height = height, depth = 8, type = 2 }
  return start .. png.chunk("IDAT", png.deflate("\0")) .. png.chunk("IEND", "") .. (padding or "")
end

describe("read_image", function()
  local scratch = require("spec.support.scratch")()

  local function refuses(bytes, ...)
    local path = scratch.write("photo.jpg", bytes)
    return helpers.fails(function() tocha.io.read_image(path) end, "read_image: " .. path .. ": ", ...)
  end

  it("names what a file of another kind is", function()
    refuses("", "empty")
    refuses("\0\0\0\24ftypheic\0\0\0\0mif1heic", "is HEIC")
    refuses("RIFF\1\2\3\4WEBPVP8 ", "is WebP")
    refuses("GIF89a", "is GIF")
    refuses("<!DOCTYPE html><title>404</title>", "is HTML")
    refuses("1,2,3\n", "does not start as a PNG or a JPEG")
    helpers.fails(function() tocha.io.read_image(scratch.folder) end, "Is a directory")
    helpers.fails(function() tocha.io.read_image(scratch.folder .. "/absent") end, "/absent: No such file")
  end)

  it("refuses a file that is cut anywhere but in a JPEG's end marker", function()
    for _, name in ipairs { "jpeg/turned-6.jpg", "jpeg/progressive.jpg", "jpeg/restarts.jpg", "png/palette.png" } do
      local bytes = sample(name)
      for length = 1, #bytes - (name:find("jpg") and 3 or 1) do
        refuses(bytes:sub(1, length), length >= 4 and "cut short" or nil)
      end
    end
  end)

  it("reads a JPEG that has all its pixels and no end marker", function()
    for _, name in ipairs { "jpeg/turned-6.jpg", "jpeg/progressive.jpg", "jpeg/restarts.jpg", "jpeg/444.jpg" } do
      for lost = 1, 2 do
        local path = scratch.write("unended.jpg", sample(name):sub(1, -1 - lost))
        assert(tocha.io.read_image("spec/io/images/" .. name) == tocha.io.read_image(path), name)
      end
    end
  end)

  it("refuses a JPEG whose end is zeros, as an unfinished download's is", function()
    local bytes = sample("jpeg/444.jpg")
    for lost = 3, 200 do
      refuses(bytes:sub(1, -1 - lost) .. ("\0"):rep(lost), "cut short")
    end
  end)

  it("notices any changed byte of a PNG", function()
    local bytes = sample("png/palette.png")
    for at = 1, #bytes do
      refuses(replaced(bytes, at, string.char(bytes:byte(at) ~ 16)))
    end
  end)

  it("makes up no pixels for a JPEG with a hole in it", function()
    local bytes = sample("jpeg/444.jpg")
    refuses(bytes:sub(1, -60) .. bytes:sub(-2), "damaged", "premature end")
    refuses(sample("jpeg/restarts.jpg"):gsub("\255\208", "\255\211"), "damaged")
  end)

  it("refuses a kind of JPEG that it does not read by name", function()
    local bytes = sample("jpeg/444.jpg")
    refuses(replaced(bytes, bytes:find("\255\192") + 1, "\197"), "this kind of JPEG is not read")
  end)

  it("refuses a header that is over the limits, or declares more than the file could hold", function()
    refuses(hollow(1, 1000001), "1000001 pixels wide", "limit of 1000000 on a side")
    refuses(hollow(0x7fffffff, 0x7fffffff), "over the limit")
    refuses(resized("jpeg/444.jpg", 25000, 25000), "500 million")
    refuses(hollow(20000, 20001), "too short", "20001 pixels wide and 20000 high")
    refuses(resized("jpeg/progressive.jpg", 20000, 20000), "too short")
    refuses(hollow(2, 2), "damaged")
  end)

  it("refuses a file of over 1 GiB unread", function()
    local path = scratch.write("huge.png", sample("png/l.png"))
    assert(os.execute("truncate -s 1073741825 " .. path))
    helpers.fails(function() tocha.io.read_image(path) end, path .. ": ", "limit")
  end)

  it("finds out a header that is backed only by padding, in little memory", function()
    local padding = ("\0"):rep(1 << 21)
    local source = [[
      local tocha = require "tocha"
      local function peak() return tonumber(io.open("/proc/self/status"):read("a"):match("VmHWM:%%s*(%%d+)")) end
      local before = peak()
      print(select(2, pcall(tocha.io.read_image, %q)), (peak() - before) // 1024)]]
    for _, bytes in ipairs {
      hollow(20000, 20000, padding),
      resized("jpeg/444.jpg", 20000, 20000) .. padding,
      resized("jpeg/progressive.jpg", 8000, 8000) .. padding,
    } do
      local output = helpers.output_of(source:format(scratch.write("padded", bytes)))
      assert.is_true((tonumber(output:match("damaged.*\t(%d+)\n")) or math.huge) < 100, output)
    end
  end)

  it("allocates nothing for the length that a PNG's chunk declares", function()
    local path = scratch.write("long", sample("png/turned.png"):gsub("....eXIf", "\127\0\0\0eXIf"))
    local output = helpers.output_of(([[
      local read_image = require("tocha").io.read_image
      local function peak() return tonumber(io.open("/proc/self/status"):read("a"):match("VmPeak:%%s*(%%d+)")) end
      local before = peak()
      print(select(2, pcall(read_image, %q)), (peak() - before) >> 20)]]):format(path))
    assert.matches("cut short\t0\n", output)
  end)

  it("refuses a JPEG of endless scans", function()
    local bytes = sample("jpeg/progressive.jpg")
    -- The first scan, with every bit of its coefficients, so that it may follow itself.
    local start, scan = bytes:match("^(.-)(\255\218.-)\255\196")
    refuses(start .. replaced(scan, 14, "\0"):rep(101) .. "\255\217", "limit of 100 scans")
  end)

  --- Mends the checksums, so that a change gets past them.
  local function mended(bytes)
    local at = 9
    while at + 11 <= #bytes do
      local last = at + 7 + string.unpack(">I4", bytes, at)
      if last + 4 > #bytes then break end
      bytes, at = replaced(bytes, last + 1, string.pack(">I4", png.crc(bytes:sub(at + 4, last)))), last + 5
    end
    return bytes
  end

  local function mutated(bytes)
    for _ = 1, math.random(3) do
      local at, other = math.random(#bytes), math.random(#bytes)
      local new = { "\0", "\255", "\255\255\255\255", string.char(math.random(0, 255)), bytes:sub(other, other + 15) }
      bytes = bytes:sub(1, at - 1)
        .. new[math.random(#new)]
        .. bytes:sub(at + (math.random(4) > 1 and 1 or math.random(0, 8)))
    end
    return bytes
  end

  it("gives an image, or an error that names the file, for each of many changes to each sample", function()
    math.randomseed(SEED)
    local counts = { [true] = 0, [false] = 0 }
    collectgarbage()
    local held = tocha.memory_allocated()
    for line in io.lines("spec/io/images/recorded.txt") do
      local name, mode = line:match("(%S+) (%a+)")
      for _ = 1, 40 do
        local bytes = mutated(sample(name))
        local path = scratch.write("mutant", name:find("png$") and mended(bytes) or bytes)
        local ok, result = pcall(tocha.io.read_image, path, mode)
        assert(ok and #result == (mode == "gray" and 1 or #mode) or result:find(path .. ": ", 1, true), result)
        counts[ok] = counts[ok] + 1
      end
    end
    collectgarbage()
    assert.equal(held, tocha.memory_allocated())
    assert.is_true(counts[true] > 100 and counts[false] > 100)
  end)
end)
