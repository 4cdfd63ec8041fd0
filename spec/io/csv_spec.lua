local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local same, fails = helpers.same, helpers.fails

local NAN = 0 / 0
local VALUES, NAMES = { { 1.5, 2 }, { -3.25, 4 } }, { "mass", "speed" }

local function encoded(pattern, text)
  local units = {}
  for _, code in utf8.codes(text) do
    local is_pair = code > 0xffff and pattern:find("2")
    units[#units + 1] = is_pair and (pattern .. pattern):pack(0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff))
      or pattern:pack(code)
  end
  return table.concat(units)
end

describe("read_csv", function()
  local scratch = require("spec.support.scratch")()

  local function read(text, options) return tocha.io.read_csv(scratch.write("data.csv", text), options) end
  local function reads(text, values, names, options)
    local t, found = read(text, options)
    same(values, t, ("%q"):format(text))
    assert.same(names, found, text)
  end
  local function refuses(text, options, ...)
    return fails(function() read(text, options) end, "read_csv: ", scratch.folder .. "/data.csv: ", ...)
  end

  for form, text in pairs {
    ["commas"] = "mass,speed\n1.5,2\n-3.25,4\n",
    ["no last line end"] = "mass,speed\n1.5,2\n-3.25,4",
    ["CRLF"] = "mass,speed\r\n1.5,2\r\n-3.25,4\r\n",
    ["CR"] = "mass,speed\r1.5,2\r-3.25,4\r",
    ["CR CR LF and a Ctrl-Z"] = "mass,speed\r\r\n1.5,2\r\r\n-3.25,4\r\r\n\26",
    ["semicolons"] = "mass;speed\n1.5;2\n-3.25;4\n",
    ["semicolons and decimal commas"] = "mass;speed\n1,5;2\n-3,25;4\n",
    ["tabs and decimal commas"] = "mass\tspeed\n1,5\t2\n-3,25\t4\n",
    ["bars"] = "mass | speed\n1.5 | 2\n-3.25 | 4\n",
    ["aligned columns"] = "  mass  speed \n  1.50 \t 2\n -3.25      4  \n",
    ["spaces and decimal commas"] = "mass speed\n1,5 2,0\n-3,25 4,0\n",
    ["spaces after commas"] = "mass, speed\n1.5, 2\n-3.25 ,\t4\n",
    ["quotes"] = '"mass","speed"\n"1.5", "2" \n"-3.25","4"',
    ["quoted decimal commas"] = 'mass,speed\n"1,5",2\n"-3,25",4\n',
    ["a byte-order mark, CRLF, decimal commas, a title and empty rows"] = "\u{FEFF}Readings, week 3\r\n\r\n"
      .. "mass;speed\r\n1,5;2\r\n\r\n;\r\n-3,25;4\r\n \r\n",
    ["a title with a comma"] = "Readings, week 3\nmass,speed\n1.5,2\n-3.25,4\n",
    ["padded titles"] = 'Readings,\n"From ""A"",\nto B",\n2024-03-01,\n,\nmass,speed\n1.5,2\n-3.25,4\n',
    ["notes with numbers"] = "Rate,100,Hz\nRun,7\n\nmass,speed\n1.5,2\n-3.25,4\n",
    ["comments"] = '# say "hello\n#\nmass,speed\n1.5,2\n# 9,9\n-3.25,4\n',
    ["NumPy's header"] = "# mass,speed\n1.500000000000000000e+00,2.000000000000000000e+00\n-3.25E0,.4e1\n",
    ["Excel's sep= line"] = "sep=:\nmass:speed\n1.5:2\n-3.25:4\n",
    ["empty columns around it"] = ",,,,\n,Readings,,,\n,mass,speed,,\n,1.5,2,,\n,-3.25,4\n",
    ["a separator after each row"] = "mass,speed\n1.5,2,\n-3.25,4,\n",
    ["typeset signs and spaces"] = "mass\u{A0},speed\n+1.5,\u{A0}2.\n\u{2212}3.25,4\u{200B}\n",
  } do
    it("reads the clean table from a file with " .. form, function() reads(text, VALUES, NAMES) end)
  end

  it("reads UTF-16, UTF-32 and Windows-1252", function()
    local text, names = "Größe\t\u{1F600}\r\n1,5\t2\r\n-3,25\t4\r\n", { "Größe", "\u{1F600}" }
    for _, pattern in ipairs { "<I2", ">I2", "<I4", ">I4" } do
      reads(encoded(pattern, "\u{FEFF}" .. text), VALUES, names)
    end
    refuses(encoded("<I2", text), nil, "UTF-16 with no byte-order mark", "save it as UTF-8")
    reads("\xc3\xa9,\xe9\x81\n1,2\n", { { 1, 2 } }, { "Ã©", "é?" })
    reads("Gr\xf6\xdfe;\x80\n1\xa0500;2\n", { { 1500, 2 } }, { "Größe", "€" })
    refuses(encoded("<I2", "\u{FEFF}1\n2\n") .. "3", nil, "line 3", "UTF-16LE text is damaged or cut short")
  end)

  it("gives float64 on the CPU, and nil for no names", function()
    local results = table.pack(read("1,2\n3,4\n"))
    assert.equal(2, results.n)
    same(tocha.tensor({ { 1, 2 }, { 3, 4 } }, { dtype = "float64" }), results[1])
    assert.is_nil(results[2])
    reads("Readings\n\n1.5;2\n-3.25;4\n", VALUES)
    reads("7", { { 7 } })
    reads("1 234\n5 678\n", { { 1, 234 }, { 5, 678 } })
  end)

  it("reads empty cells, and the words for a missing value, as NaN", function()
    reads(
      'a,b,c\n1,,3\n,"",6\nNA,#N/A,-NaN\n',
      { { 1, NAN, 3 }, { NAN, NAN, 6 }, { NAN, NAN, NAN } },
      { "a", "b", "c" }
    )
    reads("<NA>,None,#NA,1\n-1.#IND,1.#QNAN,#N/A N/A,2\n", { { NAN, NAN, NAN, 1 }, { NAN, NAN, NAN, 2 } })
    reads("1,\n2,3\n", { { 1, NAN }, { 2, 3 } })
    reads("a,b\n1,\n", { { 1, NAN } }, { "a", "b" })
    reads('Na\n1\n""\n\n2\n', { { 1 }, { NAN }, { 2 } }, { "Na" })
    same({ { 1, NAN }, { 1, 2 } }, read(("1,\n"):rep(500) .. "1,2\n")[{ { -2, -1 } }])
  end)

  it("reads na_values as NaN, as text or as numbers, from the first row on", function()
    reads(
      "missing,missing\n1, ? \nNA,4\n",
      { { NAN, NAN }, { 1, NAN }, { NAN, 4 } },
      nil,
      { na_values = { "?", "missing" } }
    )
    for _, marker in ipairs { -999, -999.0, "-999" } do
      local expected = { { NAN, 999 }, { NAN, -999.5 }, { NAN, -9990 } }
      reads("a;b\n-999;999\n-999,00;-999,5\n-9,99e2;-9990\n", expected, { "a", "b" }, { na_values = { marker } })
    end
    reads("0,inf\n-0.0,1\n", { { NAN, NAN }, { NAN, 1 } }, nil, { na_values = { 0, math.huge } })
    reads("1,-\n", { { 1, NAN } }, nil, { na_values = "-" })
    refuses("1,2\n3,?\n", nil, 'line 2, column 2: "?" is not a number', "{na_values =")
    refuses("1\n-1\n", { na_values = { -1 }, dtype = "int64" }, 'line 2, column 1: int64 cannot hold "-1"')
  end)

  it("keeps empty rows as NaN when asked, so that rows stay in line with another file's", function()
    local keep = { keep_empty_rows = true }
    local gap = { NAN, NAN }
    for _, line_end in ipairs { "\n", "\r\n", "\r", "\r\r\n" } do
      local text = ("Title\n\na,b\n\n1,2\n,\n# note\n3,4\n\n"):gsub("\n", line_end)
      reads(text, { gap, { 1, 2 }, gap, { 3, 4 }, gap }, { "a", "b" }, keep)
    end
    reads("\n2\n\n4", { { NAN }, { 2 }, { NAN }, { 4 } }, nil, keep)
    reads("Title\n\n1;2\n", { { 1, 2 } }, nil, keep)
    assert.equal(0, #read("a,b", keep))
    refuses("1\n\n2\n", { keep_empty_rows = true, dtype = "int64" }, "line 2", "an empty cell")
  end)

  it("passes over the comments that it is told of", function()
    reads("%title, 1\nmass,speed\n1.5,2\n%9,9\n-3.25,4\n", VALUES, NAMES, { comment = "%" })
    reads("//mass speed\n1.5 2\n-3.25 4\n//", VALUES, NAMES, { comment = "//" })
    refuses("1,2\n# 3,4\n", { comment = false }, 'line 2, column 1: "# 3"')
  end)

  it("takes no row whose label starts with # for a comment", function()
    for text, line in pairs {
      ["rank,score\n# 1,9.5\n# 2,8.5\n"] = 2,
      ["# 1,9.5\nlast,8.5\n"] = 1,
      ["Title\n# 1,9.5\nlast,8.5\n"] = 2,
      ["rank\tscore\nfirst\t9.5\n#\t8.5\n"] = 3,
    } do
      refuses(text, { columns = 2 }, "line " .. line .. ", column 1", '{comment = "#"}', "{comment = false}")
      same({ { 9.5 }, { 8.5 } }, (read(text, { columns = 2, comment = false })))
    end
    refuses("rank,score\n" .. ("a,1\n"):rep(999) .. "# 2,NA\n", { columns = { "score" } }, "line 1001", "{comment =")
    refuses("# 1,9.5\n# 2,8.5\n", { columns = 2 }, "only comments", "{comment = false}")
    reads("rank,score\na,1\n# b,2\n", { { 1 } }, { "score" }, { columns = 2, comment = "#" })
    reads("rank,score\n# first, second\na,1\n# the end\n", { { 1 } }, { "score" }, { columns = 2 })
  end)

  it("finds the header of a matrix from pandas, whose names and labels count from 0", function()
    reads(",0,1\n0,7,0\n1,0,7\n", { { 0, 7, 0 }, { 1, 0, 7 } }, { "", "0", "1" })
    reads('"";0\r\n0;0,5\r\n', { { 0.5 } }, { "0" }, { columns = 2 })
    reads(",0,1\n0,7,0\n", { { NAN, 0, 1 }, { 0, 7, 0 } }, nil, { header = false })
    reads(",0,1\n0,7,0\n2,0,7\n", { { NAN, 0, 1 }, { 0, 7, 0 }, { 2, 0, 7 } })
    reads(",0,2\n0,7,0\n", { { NAN, 0, 2 }, { 0, 7, 0 } })
    refuses("0,1,2\n0.5,1.0,-2.5\n", nil, "line 1", "counts from 0", "{header = true}")
    reads("0,1,2\n1,0.5,2.5\n", { { 0, 1, 2 }, { 1, 0.5, 2.5 } })
    refuses(",2019,2020\nChad,7,8\n", { columns = { 2, 3 } }, "line 1", "no label", "{header = true}")
  end)

  it("drops no header that fits the table", function()
    for _, text in ipairs { "# mass speed\n1.5 2\n-3.25 4\n", "# mass, speed\n1.5,2\n-3.25,4\n" } do
      reads(text, VALUES, NAMES)
    end
    reads("# mass\n1.5\n", { { 1.5 } }, { "mass" })
    reads("#\tmass\n1\t1.5\n", { { 1, 1.5 } }, { "#", "mass" })
    reads("mass,\n1.5,2\n", { { 1.5, 2 } }, { "mass", "" })
    reads("mass,\n\n1.5,2\n", { { 1.5, 2 } }, { "mass", "" })
    refuses("mass, speed\nkg,m\n1,2\n", nil, "line 1 both have text", "{skip = 1}")
    refuses("a b c\n 2.5 1\n1.5  2\n", nil, "line 2", "the row has 2 cells, and line 1 has 3")
    refuses('"a" "b"\n"1" 5 6\n"2" 7 8\n', nil, "line 2", "the row has 3 cells, and line 1 has 2")
    for _, text in ipairs { "a,b\n\nkg,m\n1,2\n", ",a,b\nunit,kg,m\n0,1,2\n", "a b\n# in\nkg m\n1 2\n" } do
      refuses(text, nil, "line 1 both have text", "{skip =")
    end
  end)

  it("drops no row that fits the table", function()
    for _, text in ipairs { "x,1\n\ny,oops\nz,3\n", "x,\n\ny,3\n", "x,NA\ny,NA\n", "A1,\n17,3\n" } do
      refuses(text, { columns = 2 }, "line 1, column 1", "{header = false}")
    end
    reads("A1,\n\n17,3\n", { { NAN }, { 3 } }, nil, { columns = 2, header = false })
    reads("x,NA\ny,NA\n", { { NAN }, { NAN } }, nil, { columns = 2, header = false })
  end)

  it("reads infinities and truth values", function()
    reads("inf,-Infinity,TRUE,false\n", { { math.huge, -math.huge, 1, 0 } })
    reads("True,0\n1.0,FALSE\n", { { true, false }, { true, false } }, nil, { dtype = "bool" })
  end)

  it("reads thousands marks once a number shows the decimal mark", function()
    reads('"1,234",1\n"-1,234,567.5",2\n', { { 1234, 1 }, { -1234567.5, 2 } })
    reads("1.234;1\n" .. "1 234 567;1'000\n" .. "5;0,5\n", { { 1234, 1 }, { 1234567, 1000 }, { 5, 0.5 } })
    reads("1.234;0,5\n", { { 1234 } }, nil, { columns = { 1 } })
    reads("1,234;5\n", { { 1.234, 5 } })
    reads("1.234,5.678\n", { { 1.234, 5.678 } })
    same({ 1234 }, read(("1.234\t1\n"):rep(5000) .. "0,5\t1\n", { columns = 1 })[1])
  end)

  it("reads one column", function()
    reads("body mass\n1.5\n2\n", { { 1.5 }, { 2 } }, { "body mass" })
    reads("Readings, 2024\n\nmass\n1.5\n2\n", { { 1.5 }, { 2 } }, { "mass" })
    reads('Readings\n""\nmass\n1.5\n', { { 1.5 } }, { "mass" })
    reads("mass\n1,5\n2\n", { { 1.5 }, { 2 } }, { "mass" })
    reads('"1,5"\n"2,25"\n', { { 1.5 }, { 2.25 } })
  end)

  it("gives no rows for a lone header", function()
    local t, names = read("mass;speed\n")
    same({ 0, 2 }, { table.unpack(t.shape) })
    assert.same(NAMES, names)
  end)

  it("picks columns by name or position, in the order asked", function()
    local text = 'who,mass,note,speed\n"Lee, A.",1.5,"two\nlines",2\n5" nail,-3.25,"open,4\n'
    reads(text, VALUES, NAMES, { columns = NAMES })
    reads(text, { { 2, 1.5 }, { 4, -3.25 } }, { "speed", "mass" }, { columns = { -1, "mass" } })
    reads(text, { { 2 }, { 4 } }, { "speed" }, { columns = "speed" })
    reads("MASS,t,T\n1,2,3\n", { { 1, 3 } }, { "MASS", "T" }, { columns = { "mass", "T" } })
    reads("5.1,3.5,setosa\n4.9,3,setosa\n", { { 5.1, 3.5 }, { 4.9, 3 } }, nil, { columns = { 1, 2 } })
    reads("Item 12,5\nItem 13,6\n", { { 5 }, { 6 } }, nil, { columns = 2 })
    reads("land,2019\nChad,7\n", { { 7 } }, { "2019" }, { columns = { "2019" } })
  end)

  it("picks each of 30,000 names, in any order and case", function()
    local names, numbers, picks = {}, {}, {}
    for i = 1, 30000 do
      names[i], numbers[i], picks[30001 - i] = "gene" .. i, i, (i % 2 == 0 and "GENE" or "gene") .. i
    end
    local t = read(table.concat(names, ",") .. "\n" .. table.concat(numbers, ","), { columns = picks })
    assert(t[1]:long() == tocha.range(30000, 1, -1))
    refuses("ab,x,Ab\n1,2,3\n", { columns = "AB" }, "is named", "too")
  end)

  it("keeps a first row that has a label and lacks its numbers", function()
    for _, text in ipairs {
      '"","kind","v"\n"x",NA,NA\n"y",1,3\n',
      "name,kind,v\nx,big,NA\ny,big,3\n",
      ",kind,v\nx,big,\ny,big,3\n",
      "name,kind,v\n\nx,big,\ny,big,3\n",
      "name, kind, v\nx,big,\ny,big,3\n",
      "Title,,\nname,kind,v\nx,,\ny,big,3\n",
    } do
      reads(text, { { NAN }, { 3 } }, { "v" }, { columns = 3 })
    end
    for _, first in ipairs { "x,big,NA", "x,big,", "x,," } do
      local text = first .. "\ny,big,3\n"
      refuses(text, { columns = 3 }, "line 1, column 1", "{header = false}", "{header = true}", "{skip = 1}")
      reads(text, { { NAN }, { 3 } }, nil, { columns = 3, header = false })
    end
    reads("land,NA\nChad,3\n", { { 3 } }, { "NA" }, { columns = 2, header = true })
    refuses(",x\n3,y\n", { columns = 1 }, "line 1, column 2", "{header = false}")
    reads(",name\n0,x\n", { { 0 } }, { "" }, { columns = 1, header = true })
    reads("x,true\ny,false\n", { { 1 }, { 0 } }, nil, { columns = 2 })
    reads("Title\nname,ok\nx,true\ny,false\n", { { 1 }, { 0 } }, { "ok" }, { columns = 2 })
    reads("true,guess\n1,2\n", { { 1, 2 } }, { "true", "guess" })
  end)

  it("does not take the separator from a list of numbers in one cell", function()
    for _, list in ipairs { "70 80 82 72", "10|20|30|40", "10;20;30;40", '"a;1;2;3;4;5;b"' } do
      reads(("id,list\n1,%s\n2,%s\n"):format(list, list), { { 1 }, { 2 } }, { "id" }, { columns = 1 })
      reads(("list,id\n\n%s,1\n%s,2\n"):format(list, list), { { 1 }, { 2 } }, { "id" }, { columns = 2 })
    end
    reads("id;list\n1;1,2,3,4,5\n2;4,5,6,7,8\n", { { 1 }, { 2 } }, { "id" }, { columns = 1 })
    reads('1,"a;1;2;3;4;b"\n2,"a;1;2;3;4;b"\n', { { 1 }, { 2 } }, nil, { columns = 1 })
    reads("Readings, week 3\n1,5;2\n-3,25;4\n", VALUES)
    reads("mass, kg;speed\n1,5;2\n-3,25;4\n", VALUES, { "mass, kg", "speed" })
  end)

  it("refuses columns that the file does not have", function()
    refuses("a,b\n1,2\n", { columns = { "c" } }, 'no column is named "c"; line 1 has "a", "b"')
    refuses("a,b\n1,2\n", { columns = { 3 } }, "the position 3, but the last column is 2")
    refuses("a,a\n1,2\n", { columns = { "a" } }, "line 1, column 2", "{columns = {2}}")
    fails(function() read("a,b\n1,2\n", { columns = { "a", 1 } }) end, "picks column 1 twice")
    fails(function() read("1,2\n", { columns = { "a" }, header = false }) end, "header is false")
  end)

  it("names the line, the column and the cure of a cell that it cannot read", function()
    refuses('a,b\r\n\r\n"x\ny",2\r\n3,abc\r\n', { columns = 2 }, 'line 5, column 2: "abc" is not a number', "columns =")
    refuses("a,b\n1,2\n3,12%\n", nil, 'line 3, column 2: "12%"', 'leave "b" out with {columns')
    refuses("a,b\nfoo,\n1,2\n", nil, 'line 2, column 1: "foo"')
    refuses("1,2\n#DIV/0!,4\n", nil, 'line 2, column 1: "#DIV/0!"')
    refuses("a,b\n1,2\n", { header = false }, 'line 1, column 1: "a"', "{skip =")
    refuses('1,2\n3,"4\n5,6\n', nil, "line 2, column 2: a quote opens the cell and none closes it")
    refuses("1,5;2\n1.5;3\n", nil, 'line 2, column 1: "1.5" is not a number with {decimal = ","}')
    refuses("1:2\n3:4\n", nil, "line 1, column 1", "{sep =")
    for _, text in ipairs { "1e", "1e+", "-", ".", "1.2.3", "--1", "0x10", "1_000", "1 23", "12'34", "1'000 000" } do
      refuses("1;2\n" .. text .. ";3\n", nil, "line 2, column 1", "is not a number")
    end
  end)

  it("refuses rows of another length", function()
    refuses("a,b,c\n1,2,3\n4,5\n", nil, "line 3, column 3: the row has 2 cells, and line 1 has 3", "{sep =")
    refuses("a,b\n1,2,3\n4,5,6\n", nil, "line 2, column 3: the row has 3 cells, and line 1 has 2")
    refuses("1,2\n3\n4,5\n", nil, "line 2, column 2", '{decimal = ","}')
    refuses("1;2\n3\n4\n", nil, "line 2, column 2")
    refuses("1;2\n3.5,4.5\n5.5,6.5\n", nil, "line 1")
  end)

  it("refuses what can be read in two ways, and the option that it names settles it", function()
    for _, case in ipairs {
      { "a;b\n1;1.234\n", "line 2, column 2", '{decimal = "."}', { { 1, 1.234 } } },
      { "a;b\n1;1.234\n", "line 2, column 2", '{decimal = ","}', { { 1, 1234 } } },
      { '1,"1,234"\n', "line 1, column 2", '{decimal = "."}', { { 1, 1234 } } },
      { "mass\n1,5\n2,25\n", "line 2, column 1", '{decimal = ","}', { { 1.5 }, { 2.25 } } },
      { "mass\n1,5\n2,25\n", "line 2, column 1", '{sep = ","}', { { 1, 5 }, { 2, 25 } } },
      { "1,5\n2,05\n", "line 1, column 1", '{decimal = ","}', { { 1.5 }, { 2.05 } } },
      { "Depth, m\n1,5\n2,05\n", "line 2, column 1", '{decimal = ","}', { { 1.5 }, { 2.05 } } },
      { "id,2019\n1,2\n", "line 1, column 1", "{header = true}", { { 1, 2 } } },
      { "Readings, 2024\n1,2\n", "line 1, column 1", "{skip = 1}", { { 1, 2 } } },
      { "a,b\nkg,m\n1,2\n", "line 2, column 1", "{skip = 1}", { { 1, 2 } } },
      { "a,b\nkg,m\n1,2\n", "line 2, column 1", "{skip = 2}", { { 1, 2 } } },
    } do
      local text, place, cure, values = table.unpack(case)
      refuses(text, nil, place, cure)
      same(values, (read(text, load("return " .. cure)())), text)
    end
  end)

  it("says what a file is that is no CSV", function()
    refuses("", nil, "the file has no rows")
    refuses("1\n", { skip = math.maxinteger }, "no rows below those skipped")
    refuses(scratch.gzip("1,2\n"), nil, "gunzip")
    refuses("PK\3\4....", nil, "save the sheet as CSV")
    refuses("\x93NUMPY\1\0v\0{'descr': '<f8'}", nil, "not a CSV file")
    fails(function() tocha.io.read_csv(scratch.folder .. "/absent.csv") end, "absent.csv: No such file")
  end)

  it(
    "allocates no more than the file's size can fill",
    function() refuses(("1,"):rep(200000) .. "1\n" .. ("1\n"):rep(200000), { sep = "," }, "line 2, column 2") end
  )

  it("reads a pipe", function()
    local path = helpers.quote(scratch.folder .. "/pipe")
    assert(os.execute(("mkfifo %s && { printf '1,2\\n' > %s & }"):format(path, path)))
    same({ { 1, 2 } }, (tocha.io.read_csv(scratch.folder .. "/pipe")))
  end)

  it("refuses bad options", function()
    for expected, options in pairs {
      ["sep must be one character"] = { sep = ", " },
      ['decimal must be "." or ","'] = { decimal = ";" },
      ["skip must be a number of lines"] = { skip = -1 },
      ["comment must be false, or the text"] = { comment = "1" },
      ["na_values[2] must be a string or a number"] = { na_values = { "?", true } },
      ["columns is empty"] = { columns = {} },
      ["columns[2] must be a column's name or position"] = { columns = { 1, true } },
      ["positions start at 1"] = { columns = { 0 } },
    } do
      fails(function() read("1,2\n", options) end, expected)
    end
  end)

  it("gives values or an error with the file's name, whatever bytes change", function()
    local seeds = {
      '\u{FEFF}Title, one\r\n\r\n"a ""b""";c\r\n1.234,5;-2e3\r\n;\r\n"3,5";NA\r\n',
      "# x,y\n1.5,2\n0.1234567890123456789012,-inf\n",
      " a  b\n 1  2\n",
      encoded("<I2", "\u{FEFF}a\tb\n1\t2\n"),
    }
    local pieces = { "", "\0", "\n", "\r", '"', ",", ";", " ", "\t", ".", "e", "-", "9", "#", "'", "\xc2", "\xff" }
    local choices = { {}, { dtype = "int8" }, { columns = { -1 } }, { header = true }, { sep = " ", decimal = "," } }
    table.insert(choices, { comment = "#", keep_empty_rows = true, na_values = { 2, "e" } })
    local accepted = 0
    math.randomseed(5)
    for _ = 1, 4000 do
      local text = seeds[math.random(#seeds)]
      for _ = 1, math.random(4) do
        local at = math.random(#text + 1)
        text = text:sub(1, at - 1) .. pieces[math.random(#pieces)] .. text:sub(at + math.random(0, 2))
      end
      local ok, t, names = pcall(read, text, choices[math.random(#choices)])
      assert(ok or t:find("read_csv: " .. scratch.folder, 1, true), t)
      assert(not ok or t:dim() == 2 and (not names or #names == t:size(2)), text)
      accepted = accepted + (ok and 1 or 0)
    end
    assert(accepted > 400 and accepted < 3600, accepted)
  end)
end)

helpers.each_device("write_csv and read_csv", function(device)
  local scratch = require("spec.support.scratch")()

  local function written(t, options)
    local path = scratch.folder .. "/out.csv"
    tocha.io.write_csv(t, path, options)
    local file <close> = assert(io.open(path, "rb"))
    return file:read("a"), path
  end
  local function on(data, dtype) return tocha.tensor(data, { dtype = dtype, device = device }) end

  it("write plain text", function()
    assert.equal("mass,speed\n1.5,2.0\n-3.25,4.0\n", (written(on(VALUES), { header = NAMES })))
    assert.equal("1.5\t-3.25\n2.0\t4.0\n", (written(on(VALUES):requires_grad_().T, { sep = "\t" })))
    assert.equal("1\n0\n", (written(on { true, false })))
    assert.equal("a\n", (written(on(VALUES)[{ { 1, 0 }, 1 }], { header = { "a" } })))
  end)

  it("agree with every separator and dtype", function()
    for _, sep in ipairs { ",", ";", "\t", "|", " " } do
      for _, dtype in ipairs(helpers.dtypes) do
        local t = on({ { 1.234, 120.125 }, { 7.625, 100.001 } }, "float64"):to(dtype)
        local _, path = written(t, { sep = sep })
        local back = tocha.io.read_csv(path, { dtype = dtype, device = device })
        same(t, back, dtype)
        assert.equal(t.device, back.device)
      end
    end
  end)

  it("pass a long table in pieces", function()
    local t = tocha.arange(280000, { dtype = "float64" }):view(-1, 2)
    local text = written(t:to(device))
    local back = tocha.io.read_csv(scratch.write("long.csv", text .. ",\n,\n"), { device = device })
    assert(t == back:cpu())
    local gaps = scratch.write("gaps.csv", "1,2\n,\n,\n,\n")
    same({ { 1, 2 } }, (tocha.io.read_csv(gaps, { device = device })))
    same({ NAN, NAN }, tocha.io.read_csv(gaps, { device = device, keep_empty_rows = true })[4])
  end)

  it("keep names as text in a spreadsheet, and give them back", function()
    local names = { "=1+1", "+a", "-b", "@c", " =d", "\te", "2019", "1e5", "TRUE", "", "'=f", "'g", 'h "i", j\n' }
    local text = written(on({ 1 }):expand(1, #names), { header = names })
    local expected = [["'=1+1","'+a",'-b,"'@c","' =d","'	e",'2019,'1e5,'TRUE,',"''=f","'g","h ""i"", j]]
    assert.equal(expected, text:match("[^\n]*"))
    assert.equal('\u{FEFF}"é"\n1\n', (written(on { 1 }, { header = { "é" } })))

    table.move({ "é", "\xe9", "# k", "sep=;", "a;b", " ", "nan", "NA", "1,5", "\r" }, 1, 10, #names + 1, names)
    for _, sep in ipairs { ",", ";", " " } do
      for i, name in ipairs(names) do
        for _, header in ipairs { { name }, { name, names[i + 1] or name } } do
          local t = tocha.ones(1, #header, { dtype = "int64" })
          local back, found = tocha.io.read_csv(select(2, written(t, { header = header, sep = sep })))
          same(t:totable(), back, name)
          assert.same(header, found)
        end
      end
    end
  end)

  it("leave the old file after an error", function()
    local path = scratch.write("old.csv", "7\n")
    for expected, arguments in pairs {
      ["not shape {1, 2, 2}"] = { on { VALUES } },
      ["not shape {}"] = { on(1) },
      ["header has 1 name for 2 columns"] = { on(VALUES), { header = { "a" } } },
      ["header[2] must be a string"] = { on(VALUES), { header = { "a", 2 } } },
      ["header must be a sequence of names"] = { on(VALUES), { header = true } },
      ["sep must be one character"] = { on(VALUES), { sep = "." } },
    } do
      fails(function() tocha.io.write_csv(arguments[1], path, arguments[2]) end, "write_csv: ", expected)
    end
    same({ { 7 } }, (tocha.io.read_csv(path)))
    fails(function() tocha.io.write_csv(on(VALUES), "/dev/full") end, "No space left")
  end)
end)
