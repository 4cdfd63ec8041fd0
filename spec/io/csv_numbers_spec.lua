local helpers = require "spec.support.helpers"
local tocha = require "tocha"

describe("the numbers of a CSV file", function()
  local scratch = require("spec.support.scratch")()

  local function read(numerals, dtype)
    local path = scratch.write("numbers.csv", table.concat(numerals, "\n"))
    return tocha.io.read_csv(path, { dtype = dtype }):view(-1)
  end
  local function written(t)
    local path = scratch.folder .. "/written.csv"
    tocha.io.write_csv(t, path)
    local numerals = {}
    for line in io.lines(path) do
      numerals[#numerals + 1] = line
    end
    return numerals
  end
  local function random_bits(count, dtype)
    local words = {}
    for i = 1, count do
      words[i] = ("i8"):pack(math.random(0))
    end
    local t = tocha.frombuffer(table.concat(words), { dtype = dtype })
    return t[t:eq(t)]
  end

  -- Lua reads a numeral with the C library.
  it("are the nearest float64", function()
    math.randomseed(1)
    local tie = "1.00000000000000011102230246251565404236316680908203125"
    -- stylua: ignore
    local numerals = {
      "-0.0", "9007199254740993.0", "9007199254740995.0", "9007199254740993.00000000000000000001", "1e23",
      "2.2250738585072011e-308", "2.4703282292062327e-324", "2.4703282292062328e-324", "1.7976931348623158e308",
      "1.7976931348623159e308", "1e999999999999999999999", "-1e-999999999999999999999", "0e999", tie,
      tie .. ("0"):rep(60) .. "1", "0." .. ("0"):rep(150) .. "1e151",
    }
    for _ = 1, 30000 do
      local digits = ("%d%d"):format(math.random(0, math.maxinteger), math.random(0, 1 << 40)):sub(1, math.random(30))
      local point, reach = math.random(0, #digits), math.random(2) == 1 and 20 or 340
      table.insert(
        numerals,
        ("%s.%se%d"):format(digits:sub(1, point), digits:sub(point + 1), math.random(-reach, reach))
      )
    end
    for _ = 1, 3000 do
      local halfway = 2 * math.random(1 << 52, (1 << 53) - 1) + 1
      table.insert(numerals, ("%d.%d"):format(halfway << math.random(0, 8), math.random(0, 1)))
    end
    for i, value in ipairs(read(numerals):totable()) do
      assert(("d"):pack(value) == ("d"):pack(tonumber(numerals[i])), numerals[i])
    end
    helpers.same({ 1, 1 + 2 ^ -52 }, read { tie .. ("0"):rep(2000), tie .. ("0"):rep(2000) .. "1" })
  end)

  it("are rounded once to a narrower float", function()
    local tie = "1.000000059604644775390625"
    local numerals = { tie, tie .. "0001", "16777217", "16777219", "1e-45", "3.4028235e38", "1e999" }
    local expected = { 1, 1 + 2 ^ -23, 16777216, 16777220, 2 ^ -149, 2 ^ 128 - 2 ^ 104, math.huge }
    helpers.same(expected, read(numerals, "float32"))
    helpers.same({ 2048, 2050, -2050, math.huge }, read({ "2049", "2049.00001", "-2050.99999", "inf" }, "float16"))
    helpers.same({ 256, 258 }, read({ "257", "257.000001" }, "bfloat16"))
  end)

  it("are an error where a narrower float would make them infinite", function()
    for _, case in ipairs {
      { "1e6", "float16", "float32" },
      { "-65520", "float16", "float32" },
      { "1e99", "float16", "float64" },
      { "3.4e38", "bfloat16", "float32" },
      { "3.4028236e38", "float32", "float64" },
      { "2147483648", "int32", "int64" },
    } do
      local numeral, dtype, wider = table.unpack(case)
      local message = ('line 2, column 1: %s cannot hold "%s"; give {dtype = "%s"}'):format(dtype, numeral, wider)
      helpers.fails(function() read({ "1", numeral }, dtype) end, message)
    end
    helpers.same({ 65504 }, read({ "65519" }, "float16"))
  end)

  it("are an error where an integer would be rounded, and no dtype was asked for", function()
    local cause = 'line 2, column 1: "9007199254740993" would be rounded'
    helpers.fails(function() read { "9007199254740992", "9007199254740993" } end, cause, '{dtype = "int64"}')
    helpers.fails(function() read { "-1700000000123456789" } end, "would be rounded")
    helpers.same({ 2 ^ 53 }, read({ "9007199254740993" }, "float64"))
    local exact = { "9007199254740994", "-9223372036854775808", "9.007199254740993e15", "100000000000000000000000" }
    helpers.same({ 2 ^ 53 + 2, -2 ^ 63, 2 ^ 53, 1e23 }, read(exact))
  end)

  it("are an error where two integers of a column would become one", function()
    for _, case in ipairs {
      { "bfloat16", "256", "257", '{dtype = "float64"}' },
      { "float16", "-2049", "-2048", '{dtype = "float64"}' },
      { "float32", "1700000001", "1700000002", '{dtype = "float64"}' },
      { "float64", "9007199254740992", "9007199254740993", '{dtype = "int64"}' },
      { false, "18446744073709551614", "18446744073709551615", "leave the column out" },
    } do
      local dtype, first, second, cure = table.unpack(case)
      local place = ('line 4, column 1: "%s" and the "%s" of line 1 would be one number'):format(second, first)
      helpers.fails(function() read({ first, "1", "60000", second }, dtype or nil) end, place, cure)
      assert.equal(4, #read({ first .. "," .. second, first .. "," .. second }, dtype or nil))
    end
  end)

  it("are exact as integers, or an error", function()
    local numerals = { "9223372036854775807", "-9223372036854775808", "9007199254740993", "1.200e+02", "-0", "7e18" }
    local expected = { math.maxinteger, math.mininteger, 9007199254740993, 120, 0, 7000000000000000000 }
    assert.same(expected, read(numerals, "int64"):totable())
    assert.same({ 12 }, read({ "12." .. ("0"):rep(40) }, "int64"):totable())
    for dtype, list in pairs {
      int64 = { "9223372036854775808", "-9223372036854775809", "18446744073709551617", "1.5", "1e19", "nan", "inf" },
      int32 = { "2147483648", "1.00000000000000000000001", '""' },
      uint8 = { "256", "-1" },
      bool = { "2" },
    } do
      for _, numeral in ipairs(list) do
        local place = ("line 2, column 1: %s cannot hold"):format(dtype)
        helpers.fails(function() read({ "1", numeral }, dtype) end, place, "{dtype =")
      end
    end
  end)

  it("are written with the digits that they need", function()
    local numerals = { "0.1", "-0.0", "100.0", "0.0001", "1e-05", "1e+16", "1.5e+300", "5e-324", "nan", "-inf" }
    table.insert(numerals, "0.30000000000000004")
    assert.same(numerals, written(read(numerals)))
    numerals = { "0.1", "3.1415927", "16777216.0", "1e-45", "3.4028235e+38" }
    assert.same(numerals, written(read(numerals, "float32")))
  end)

  it("read back bit for bit", function()
    math.randomseed(2)
    for _, dtype in ipairs { "float64", "float32", "float16", "bfloat16", "int64", "int8" } do
      local t = random_bits(10000, dtype)
      assert(read(written(t), dtype):tobytes() == t:tobytes(), dtype)
    end
    local powers = 2 ^ tocha.arange(-1074, 1024, { dtype = "float64" })
    local t = tocha.cat { powers, powers * (1 - 2 ^ -53), random_bits(10000, "float64") }
    local values = t:totable()
    for i, numeral in ipairs(written(t)) do
      assert(tonumber(numeral) == values[i], numeral)
    end
  end)
end)
