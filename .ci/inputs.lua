-- Writes tiny made-up inputs for the examples into the current folder.
local tocha = require "tocha"

assert(os.execute("mkdir -p photos/dark photos/light"))
tocha.manual_seed(1)

tocha.save(tocha.models.resnet18(3):state_dict(), "resnet.safetensors")
for i = 1, 5 do
  tocha.io.write_image(tocha.randint(0, 60, { 3, 16, 20 }):byte(), ("photos/dark/%d.png"):format(i))
  tocha.io.write_image(tocha.randint(200, 256, { 3, 20, 16 }):byte(), ("photos/light/%d.jpg"):format(i))
end
