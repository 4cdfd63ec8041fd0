-- tokenize_text.lua NAME FILE: prints the seconds that a new tokenizer takes for the file's text, those of a second
-- time, and the sum of the ids, counted from 0.
local tocha = require "tocha"

local tokenizer, text = tocha.text.Tokenizer(arg[1]), assert(io.open(arg[2])):read("a")
local ids
for _ = 1, 2 do
  local start = os.clock()
  ids = tokenizer:encode(text)
  print(os.clock() - start)
end
print(tocha.tensor(ids):sum():item() - #ids)
