-- Prints the first token of an answer: first_token.lua NAME BITS
local tocha = require "tocha"

local tokenizer = tocha.text.Tokenizer(arg[1])
local model = tocha.models.from_pretrained(arg[1], { quantize = arg[2] ~= "16" and tonumber(arg[2]) or nil })
io.write(model:generate(tokenizer:encode("The sky is blue because"))(), "\n"):flush()
