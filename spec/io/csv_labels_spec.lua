local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local same, fails = helpers.same, helpers.fails

local NAN = 0 / 0

helpers.each_device("read_csv with labels and dates", function(device)
  local scratch = require("spec.support.scratch")()

  local function read(text, options)
    options.device = device
    return tocha.io.read_csv(scratch.write("data.csv", text), options)
  end
  local function refuses(text, options, ...)
    fails(function() read(text, options) end, "read_csv: ", ...)
  end

  it("reads flowers with a header, and without one", function()
    local rows = "7.0,3.2,Iris-versicolor\n5.1,3.5,Iris-setosa\n6.4,3.2,Iris-versicolor\n\n"
    local values, labels = { { 7, 3.2, 2 }, { 5.1, 3.5, 1 }, { 6.4, 3.2, 2 } }, { "Iris-setosa", "Iris-versicolor" }
    local t, names, found = read("length,width,species\n" .. rows, { categories = { "species" } })
    same(values, t)
    assert.same({ { "length", "width", "species" }, { species = labels } }, { names, found })
    t, names, found = read(rows, { categories = -1 })
    same(values, t)
    assert.same({ nil, { [-1] = labels } }, { names, found })
    same(values, (read(rows, { categories = found })))
  end)

  it("reads passengers, with quoted names, missing ages and empty labels", function()
    local t, _, labels = tocha.io.read_csv("spec/io/passengers.csv", {
      columns = { "Age", "Sex", "Embarked", "Name", "Pclass" },
      categories = { "Sex", "Embarked", "Name", "Pclass" },
      device = device,
    })
    same({ { 22, 2, 3, 2, 2 }, { 38, 1, 1, 1, 1 }, { NAN, 1, 2, 3, 2 }, { 0.75, 1, NAN, 4, 1 } }, t)
    assert.same({ { "C", "Q", "S" }, { "1", "3" } }, { labels.Embarked, labels.Pclass })
    assert.equal('Lind, Mrs. Karl (Ada "Addie" Berg)', labels.Name[1])
  end)

  it("gives a second file the same codes, and refuses a new label", function()
    local _, _, labels = read("x,port,sex\n1,S,m\n2,C,f\n", { categories = { "port", "sex" } })
    local t, _, again = read("sex,port\nx,S\n", { columns = "port", categories = labels })
    same({ { 2 } }, t)
    assert.same(labels, again)
    refuses("sex,port\nm,Q\n", { categories = labels }, 'line 2, column 2: "Q" is not among the 2 labels')
    same({ { 1, 2 }, { 2, 1 } }, (read("a,b\nNA,y\n7,x\n", { categories = { "b", a = { "NA", 7 } } })))
  end)

  it("takes markers and empty rows for missing labels, and no label for a decimal mark", function()
    local options = { categories = "v", na_values = { "?", -9 }, keep_empty_rows = true }
    same({ { 1.5, 1 }, { NAN, NAN }, { 2, NAN }, { 3, NAN } }, (read("x;v\n1,5;1.10\n\n2;?\n3;-9.0\n", options)))
    refuses("x,v\n1,a\n2,\n", { categories = "v", dtype = "int64" }, "int64 cannot hold an empty cell")
  end)

  it("reads dates and times as seconds", function()
    for text, seconds in pairs {
      ["1970-01-01"] = 0,
      ["2024-02-29"] = 1709164800,
      ["20240229"] = 1709164800,
      ["2024/02/29"] = 1709164800,
      ["2000-03"] = 951868800,
      ["0001-01-01"] = -62135596800,
      ["1969-12-31 23:59:59.75"] = -0.25,
      ["2024-02-29T09:30Z"] = 1709199000,
      ["2024-02-29T10:30:00+01:00"] = 1709199000,
      ["20240229T040000-0530"] = 1709199000,
      ["2024-02-28T24:00"] = 1709164800,
      ["NA"] = NAN,
    } do
      same({ { seconds, 1.5 } }, read("day,x\n" .. text .. ",1.5\n", { dates = { "day" } }), text)
    end
    same({ { 86400 }, { 90000 } }, (read("1970-01-02\n1970-01-02 01:00\n", { dates = 1, dtype = "int64" })))
  end)

  it("refuses what is no date, or has two readings", function()
    for text in ("01/02/2024 2023-02-29 1900-02-29 2024-13-01 2024-00-10 2024-1-5 202401 2024-01/05"):gmatch("%S+") do
      refuses("day,x\n" .. text .. ",1\n", { dates = "day" }, "line 2, column 1", "is not a date")
    end
    for time in ("24:01 09:60 9:30 09: 09:30.5 09:30:00. 09:30+ 09:30PM"):gmatch("%S+") do
      refuses("day,x\n2024-01-05T" .. time .. ",1\n", { dates = "day" }, "is not a date")
    end
  end)

  it("rounds neither a time nor a code", function()
    refuses("t,x\n2024-01-05T00:00:01,1\n", { dates = "t", dtype = "float32" }, "float32 cannot hold 1704412801")
    refuses("v,x\nb,1\n", { categories = { v = { "a", "b" } }, dtype = "bool" }, "bool cannot hold 2")
  end)

  it("names the option that reads a label or a date", function()
    refuses("v,x\na,1\n", {}, "{categories = ...}")
    refuses("v,x\n2024-01-05,1\n", {}, "{dates = ...}")
  end)

  it("refuses options that do not fit the file", function()
    for cause, options in pairs {
      ['no column is named "w"'] = { categories = { "w" } },
      ["dates has the position 3"] = { dates = 3 },
      ["named twice"] = { categories = "v", dates = "v" },
      ["add it to columns"] = { categories = "v", columns = "x" },
      ['the label "a" twice'] = { categories = { v = { "a", "a" } } },
      ["a sequence of its labels"] = { categories = { v = "a" } },
      ["name or position"] = { categories = true },
    } do
      refuses("v,x\na,1\n", options, cause)
    end
    refuses("p,x\ne,y\n", { categories = { 1, 2 } }, "is all text", "{header = false}")
  end)
end)
