---@meta
-- # Plots
-- Each function prints its picture, or writes it to `file`. Data are tensors on any device, or sequences of numbers or
-- of 0-d tensors. `width` and `height` count characters in a terminal, and pixels in a file. `yscale = "log"`, or
-- `xscale`, makes an axis logarithmic. See [Plots](topics/plots.md).

---@class tocha.plot
local plot = {}

--- Joins points in their order: `line(y)` against the positions, or `line(x, y)`. Each column of a matrix `y`, or each
--- vector of a sequence, is a line, up to 8, and `legend` names them. NaN and the infinities leave gaps.
---
--- ```lua
--- local name = os.tmpname()
--- tocha.plot.line({2.3, 1.1, 0.7, 0.6}, {title = "loss", file = name .. ".svg"})
--- os.remove(name .. ".svg"), os.remove(name) --> true, true
--- ```
---@param x tocha.Tensor|table
---@param y? tocha.Tensor|table
---@param options? {file?: string, title?: string, xlabel?: string, ylabel?: string, xscale?: "linear"|"log", yscale?: "linear"|"log", width?: integer, height?: integer, legend?: string[]}
function plot.line(x, y, options) end

--- A dot for each point. Each column of a matrix `y`, or each vector of a sequence, is a series, up to 8, and `legend`
--- names them.
---
--- ```lua
--- local name = os.tmpname()
--- tocha.plot.scatter(tocha.randn(100), tocha.randn(100), {file = name .. ".svg"})
--- os.remove(name .. ".svg"), os.remove(name) --> true, true
--- ```
---@param x tocha.Tensor|table
---@param y tocha.Tensor|table
---@param options? {file?: string, title?: string, xlabel?: string, ylabel?: string, xscale?: "linear"|"log", yscale?: "linear"|"log", width?: integer, height?: integer, legend?: string[]}
function plot.scatter(x, y, options) end

--- Counts the finite elements in `bins` equal bins, by default 20. Integers that span less than 60 get a bar each.
---
--- ```lua
--- local name = os.tmpname()
--- tocha.plot.hist(tocha.randn(1000), {bins = 30, file = name .. ".svg"})
--- os.remove(name .. ".svg"), os.remove(name) --> true, true
--- ```
---@param values tocha.Tensor|table
---@param options? {file?: string, title?: string, xlabel?: string, ylabel?: string, xscale?: "linear"|"log", yscale?: "linear"|"log", width?: integer, height?: integer, bins?: integer}
function plot.hist(values, options) end

--- Shows `{height, width}`, or `{channels, height, width}` with 1, 3 or 4 channels. A file is a PNG, pixel for pixel;
--- `width` is for the terminal. uint8, and colours from 0 to 1, are shown as they are. Other values are stretched, from
--- black for the least to white for the greatest. NaN is black.
---
--- ```lua
--- local name = os.tmpname()
--- tocha.plot.image(tocha.eye(8), {file = name .. ".png"})
--- os.remove(name .. ".png"), os.remove(name) --> true, true
--- ```
---@param values tocha.Tensor|table
---@param options? {file?: string, width?: integer}
function plot.image(values, options) end
