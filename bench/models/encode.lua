-- tocha's side of an encoder's row: encode.lua NAME FILE_OF_SENTENCES
local tocha = require "tocha"

local encoder, texts = tocha.models.SentenceEncoder(arg[1]), {}
for line in io.lines(arg[2]) do
  texts[#texts + 1] = line
end

for _ in io.lines() do
  io.write((encoder:encode(texts):select(2, 1):abs() * tocha.arange(#texts)):sum():item(), "\n"):flush()
end
