local helpers = require "spec.support.helpers"
local screen = require "tocha.plot.screen"
local tocha = require "tocha"

local plot = tocha.plot
local NAN, HUGE = 0 / 0, math.huge

--- What a plot prints on a terminal without UTF-8.
local function printed(draw, ...)
  local print, has_unicode, text = _G.print, screen.has_unicode, nil
  _G.print, screen.has_unicode = function(shown) text = shown end, function() return false end
  local ok, message = pcall(draw, ...)
  _G.print, screen.has_unicode = print, has_unicode
  assert(ok, message)
  return text
end

local function small(options)
  options = options or {}
  options.width, options.height = 20, 5
  return options
end

local function count(text, pattern) return select(2, text:gsub(pattern, "")) end

local PEAK = [[
4 +        *
3 +      ** **
2 +    **     **
1 +  **         **
0 +**             **
  ++-------+-------+
   1       2       3]]

helpers.each_device("a plot in the terminal", function(device)
  local function on(data, dtype) return tocha.tensor(data, { device = device, dtype = dtype }) end

  it("draws a series for each vector of a sequence, of any lengths", function()
    local a, b = { 0, 4, 1, 2 }, { 3, 0, 0, 4 }
    local expected = printed(plot.line, on({ a, b }).T, small())
    for _, y in ipairs { { on(a), on(b) }, { a, b }, { on(a):unsqueeze(2), b }, on({ a, b }).T:totable() } do
      assert.equal(expected, printed(plot.line, y, small()))
      assert.equal(expected, printed(plot.line, { 1, 2, 3, 4 }, y, small()))
    end
    assert.equal(printed(plot.scatter, a, on({ a, b }).T), printed(plot.scatter, a, { on(a), on(b) }))
    local ragged = printed(plot.line, { on { 3, 0 }, on { 0.5, 4, 1, 2 } }, small())
    assert.equal(
      printed(plot.line, on { { 3, 0.5 }, { 0, 4 }, { NAN, 1 }, { NAN, 2 } }, small()):match("(.*)\n"),
      ragged
    )
    assert.equal(
      printed(plot.line, on { a }, { legend = { "a", "b", "c", "d" } }),
      printed(plot.line, { a }, { legend = { "a", "b", "c", "d" } })
    )
    helpers.fails(function() plot.line(tocha.ones(9, 2):unbind(1)) end, "9 series", "tocha.stack")
    helpers.fails(function() plot.line(a, { a, { 1 } }) end, "{4} and {1}")
  end)

  it("joins the points of a tensor, of a view, or of a table of losses", function()
    local leaf = on { 0.0, 4.0, 0.0 }:requires_grad_()
    assert.equal(PEAK, printed(plot.line, leaf, small()))
    assert.equal(PEAK, printed(plot.line, { leaf[1], leaf[2], leaf[3] }, small()))
    assert.equal(PEAK, printed(plot.line, on { { 1 }, { 2 }, { 3 } }, leaf:view(3, 1), small()))
    local halves = on({ { 0, 9 }, { 4, 9 }, { 0, 9 } }, "float16")
    assert.equal(PEAK, printed(plot.line, on { 1, 2, 3 }, halves[{ {}, 1 }], small()))
  end)

  it("leaves gaps for NaN and the infinities, and says so", function()
    local expected = [[
4 +              ***
3 +
2 +        *
1 +
0 +***
  +--+---+---+---+--
     2   4   6   8
not finite, and left out: 4 of 9]]
    local text = printed(plot.line, on { 0, 0, NAN, HUGE, 2, -HUGE, NAN, 4, 4 }, small())
    assert.equal(expected, text)
  end)

  it("counts integers one by one, and floats in bins", function()
    local expected = "4 +            #####\n3 +            #####\n2 +######      #####\n"
    assert.matches(expected, printed(plot.hist, on { { 1, 3, 3 }, { 3, 3, 1 } }, small()), 1, true)
    local text = printed(plot.hist, on { 0.1, 0.2, 0.3, 0.9, NAN }, small { bins = 2 })
    assert.matches("^3 %+#########\n.*\n0 %+" .. ("#"):rep(17) .. "\n.*left out: 1 of 5$", text)
  end)

  it("marks each column of a matrix in its own way", function()
    local text = printed(plot.scatter, on { 1, 2 }, on { { 0, 4 }, { 4, 0 } }, small { legend = { "up", "down" } })
    assert.matches("^4 %+o +%*\n.*\n0 %+%* +o\n.*%* up   o down$", text)
  end)

  it("shades an image from its least value to its greatest", function()
    assert.equal("  ++@@\n@@    ", printed(plot.image, on { { -1, 0, 1 }, { HUGE, NAN, -HUGE } }))
    assert.equal("==", printed(plot.image, on({ { 110 } }, "uint8")))
    assert.equal("++", printed(plot.image, on { { { 0 } }, { { 0.9 } }, { { 0 } } }))
  end)
end)

describe("a plot", function()
  local scratch = require("spec.support.scratch")()

  local function written(draw, ...)
    local given = table.pack(...)
    local path = scratch.folder .. "/plot.svg"
    given[given.n].file = path
    assert.is_nil(printed(draw, ...))
    local file <close> = assert(io.open(path))
    return file:read("a")
  end

  it("stays within its frame, with finite labels, whatever the values", function()
    local largest, close = 1.7976931348623157e308, 1 + 2 ^ -52
    -- stylua: ignore
    for _, values in ipairs {
      {}, { 0 }, { 7, 7 }, { NAN }, { HUGE, -HUGE }, { -largest, largest }, { largest }, { -largest, -largest },
      { 0, 5e-324 }, { 1e-300, 3e-300 }, { 1, close }, { 1e15, 1e15 + 1000 }, { math.mininteger, math.maxinteger },
    } do
      for _, data in ipairs { values, tocha.tensor(values) } do
        for draw, given in pairs { [plot.line] = { data }, [plot.scatter] = { data, data }, [plot.hist] = { data } } do
          given[#given + 1] = { width = 60 }
          local text = printed(draw, table.unpack(given))
          assert.is_true(count(text, "%d %+") >= 2, text)
          for line in text:gmatch("[^\n]+") do
            assert.is_true(#line <= 60 and not line:find("nan") and not line:find("inf"), text)
          end
          given[#given] = {}
          for path in written(draw, table.unpack(given)):gmatch(' d="(.-)"') do
            assert.matches("^[MLHVh%d. ]+$", path)
          end
        end
      end
    end
    assert.matches("no data$", printed(plot.line, tocha.empty(0, 2)))
  end)

  it("keeps one spike and one outlier among a million points, in a small file", function()
    local y = tocha.zeros(1000003)
    y[777777], y[5] = 4, NAN
    local text = printed(plot.line, y, small())
    assert.matches("^4 %+" .. (" "):rep(12) .. "%*\n.*\n0 %+" .. ("%*"):rep(17) .. "\n.*left out: 1 of 1000003$", text)
    assert.is_true(#written(plot.line, y, {}) < 30000)
    assert.equal(2, count(written(plot.scatter, y, y, {}), "h0"))
    assert.equal(2, count(written(plot.hist, y, {}), "<rect x"))
  end)

  it("places an SVG's points in proportion, and escapes its text", function()
    local text = written(plot.line, { 0, 1, 4 }, { 0, 2, 1 }, { title = "a<b & \27c\255", legend = { "</text>" } })
    local x1, y1, x2, y2, x3, y3 = text:match('"M(%S+) ([%d.]+)h0L(%S+) ([%d.]+)L(%S+) ([%d.]+)"')
    assert.near(0.25, (x2 - x1) / (x3 - x1), 1e-3)
    assert.near(0.5, (y1 - y3) / (y1 - y2), 1e-3)
    assert.is_true(y2 - y1 < -200)
    assert.matches(">a&lt;b &amp;  c?</text>", text, 1, true)
    assert.equal(count(text, "<text"), count(text, "</text>"))
  end)

  it("writes an image as a PNG, pixel for pixel", function()
    local path = scratch.folder .. "/image.png"
    assert.is_nil(printed(plot.image, { { -2, 0, 3 }, { NAN, HUGE, -1 } }, { file = path }))
    helpers.same({ { { 0, 102, 255 }, { 0, 255, 51 } } }, tocha.io.read_image(path, { mode = "gray" }))
    plot.image(tocha.tensor { { { 0.2 } }, { { 0.4 } }, { { 0.6 } } }, { file = path })
    helpers.same({ 51, 102, 153 }, tocha.io.read_image(path):flatten())
  end)

  it("draws Braille only where the locale is UTF-8 and the terminal has the font", function()
    local function has_braille(environment)
      for _, name in ipairs { "LC_ALL", "LC_CTYPE", "LANG", "TERM" } do
        environment[name] = environment[name] or false
      end
      local output = helpers.output_of('require("tocha").plot.line({0, 0, 1}, {width = 20, height = 2})', environment)
      assert.equal(output:find("⣀⣀⣀") ~= nil, output:find("[\128-\255]") ~= nil, output)
      return output:find("⣀⣀⣀") ~= nil
    end
    assert.is_true(has_braille { LANG = "en_GB.UTF-8", LC_ALL = "" })
    assert.is_false(has_braille { LANG = "en_GB.UTF-8", LC_ALL = "C" })
    assert.is_false(has_braille { LANG = "C.utf8", TERM = "linux" })
    assert.is_false(has_braille {})
  end)

  it("refuses what it cannot draw, at the caller's line", function()
    helpers.fails(function() plot.line({ 1, 2 }, { 1, 2, 3 }) end, "plot_spec.lua", "plot.line: ", "{2} and {3}")
    helpers.fails(function() plot.line(tocha.ones(2, 100)) end, "up to 8 columns", "{2, 100}")
    helpers.fails(function() plot.line { 1, "2" } end, "plot.line: ", "data[2]")
    helpers.fails(function() plot.scatter { 1, 2 } end, "plot.scatter: expected a tensor or a sequence")
    helpers.fails(function() plot.line({ 1 }, { legend = { "a", "b" } }) end, "2 names for 1 series")
    helpers.fails(function() plot.hist({ 1 }, 10) end, "one table of options")
    helpers.fails(function() plot.hist({ 1 }, { colour = 1 }) end, "colour", "bins")
    helpers.fails(function() plot.line({ 1 }, { file = "loss.png" }) end, "ends in .svg")
    helpers.fails(function() plot.line({ 1 }, { file = scratch.folder .. "/no/a.svg" }) end, "plot.line: ", "no/a.svg")
    helpers.fails(function() plot.image(tocha.ones(8, 8, 3)) end, "{8, 8, 3}")
    helpers.fails(function() plot.image(tocha.ones(0, 3)) end, "no pixels")
  end)
end)

describe("a log axis", function()
  it("makes a straight line of an exponential, with ticks at powers of ten", function()
    local text = printed(plot.line, { 1000, 100, 10, 1, 0.1 }, { yscale = "log", width = 23, height = 5 })
    assert.matches("^1000 %+.-\n 100 %+.-\n  10 %+.-\n   1 %+.-\n 0%.1 %+", text)
    local function dots(picture) return (picture:gsub("[^\n]-%+([^\n]*)", "%1"):gsub("\n%+.*", "")) end
    assert.equal(dots(text), dots(printed(plot.line, { 4, 3, 2, 1, 0 }, small())))
  end)

  it("has at least two ticks over any range, and says what it leaves out", function()
    for _, high in ipairs { 3, 3.001, 5, 29, 31, 299, 1e4, 1e30, 1e308 } do
      local text = printed(plot.scatter, { 3, high }, { 3, high }, { xscale = "log", yscale = "log" })
      assert.is_true(count(text, "%d %+") >= 2, text)
    end
    assert.matches("not above 0, and left out: 2 of 3", printed(plot.line, { 0, -1, 1 }, { yscale = "log" }))
  end)

  it("shows a histogram's rare bin, and the first points of a long line", function()
    local values = tocha.cat { tocha.zeros(100000), tocha.ones(1) }
    assert.matches("1e0 %+#+\n *|#+ +#+\n", printed(plot.hist, values, { yscale = "log", height = 20 }))
    local function picture(length)
      return printed(plot.line, tocha.arange(1, length + 1), { xscale = "log", yscale = "log" })
    end
    assert.equal(count(picture(10000), "%*"), count(picture(10001), "%*"))
  end)
end)
