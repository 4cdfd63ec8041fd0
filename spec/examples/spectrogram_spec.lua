local examples = require "spec.support.examples"
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

helpers.each_device("spectrogram.lua", function(device)
  local scratch = require("spec.support.scratch")()

  it("draws the chord where it sounds, and lessens the noise", function()
    local path = scratch.folder .. "/sound.png"
    local output, status =
      examples.run("spectrogram", "--device", device, "--frame=64", "--samples=1024", "--file", path)
    assert(status == 0, output)
    assert.matches("the loudest frequency is 1000 Hz\n", output)
    local before, after = output:match "from (%S+) to (%S+)\n"
    assert.is_true(tonumber(after) < 0.9 * tonumber(before), output)
    local picture = tocha.io.read_image(path, { mode = "gray" })[1]
    helpers.same({ 33, 65 }, picture.shape)
    -- 1000 Hz is 8 rows above the last.
    assert.equal(25, picture:select(2, 60):argmax():item())
  end)
end)
