---@meta
-- # CSV and IDX
-- [CSV](topics/csv.md) has the rules by which a file is read.

---@class tocha.io
local io = {}

--- Reads a table of numbers as a 2-d tensor, float64 and on the CPU by default, then the names of its columns or nil.
--- It finds the encoding, separator, decimal mark, titles and header by itself. Empty cells are NaN, as are those
--- in `na_values`. `skip` counts lines, `columns` picks by name or position, `comment` is what opens a line to pass
--- over, and `keep_empty_rows` reads empty rows as NaNs. The columns in `dates` are read from ISO 8601 as seconds since
--- 1970, UTC. Those in `categories` are read as codes from 1, in their labels' sorted order, and a third result maps
--- each to its labels. Given that map as `categories`, another file gets the same codes.
---
--- ```lua
--- local path = os.tmpname()
--- assert(io.open(path, "wb")):write("Week 3\r\n\r\nwho;mass;speed\r\nLee;1,5;2\r\n"):close()
--- local readings, names = tocha.io.read_csv(path, {columns = {"speed", 2}})
--- readings:totable()[1][2], table.concat(names, " ") --> 1.5, speed mass
--- select(3, tocha.io.read_csv(path, {categories = {"who"}})).who[1] --> Lee
--- os.remove(path)
--- ```
---@param path string
---@param options? {sep?: string, decimal?: "."|",", header?: boolean, skip?: integer, columns?: (string|integer)[]|string|integer, comment?: string|false, na_values?: (string|number)[]|string|number, keep_empty_rows?: boolean, categories?: table|string|integer, dates?: (string|integer)[]|string|integer, dtype?: tocha.Dtype, device?: tocha.Device}
---@return tocha.Tensor
---@return string[]? names
---@return table<string|integer, string[]>? labels
function io.read_csv(path, options) end

--- Writes a matrix, or a vector as one column, with digits that read back exactly. `header` names the columns.
---
--- ```lua
--- local path = os.tmpname()
--- tocha.io.write_csv(tensor{{0.1, 2}}, path, {header = {"mass", "speed"}})
--- io.lines(path, "l", "l")() --> mass,speed, 0.1,2.0
--- os.remove(path)
--- ```
---@param input tocha.Tensor
---@param path string
---@param options? {sep?: string, header?: string[]}
function io.write_csv(input, path, options) end

--- Reads an IDX file, plain or gzip, such as those of MNIST. The tensor is on the CPU and has the file's dtype.
---
--- ```lua
--- local path = os.tmpname()
--- local file = assert(io.open(path, "wb"))
--- file:write(string.pack(">I4I4BB", 0x801, 2, 5, 6)):close()
--- tocha.io.read_idx(path) --> tensor({5, 6}, {dtype = "uint8"})
--- os.remove(path)
--- ```
---@param path string
---@return tocha.Tensor
function io.read_idx(path) end
