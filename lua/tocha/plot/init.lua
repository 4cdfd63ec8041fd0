-- tocha.plot: pictures of data, in the terminal or in a file.
local lazy = require "tocha.support.lazy"

return lazy.functions("tocha.plot.draw", { "line", "scatter", "hist", "image" })
