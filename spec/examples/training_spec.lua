local examples = require "spec.support.examples"
local helpers = require "spec.support.helpers"
local launch = require "spec.distributed.launch"

helpers.each_device("the example", function(device)
  local scratch = require("spec.support.scratch")()

  local function run(name, flags)
    local words = { "--device", device }
    for word in flags:gmatch("%S+") do
      words[#words + 1] = word:gsub("^SCRATCH", scratch.folder)
    end
    local output, status = examples.run(name, table.unpack(words))
    assert(status == 0, output)
    return output
  end

  before_each(function()
    examples.write_set(scratch, "train", "\255\0\0\255\250\9\9\250\255\9", "\0\9\0\9\0")
    examples.write_set(scratch, "t10k", "\240\0\0\240", "\0\9")
  end)

  it("mlp.lua learns to tell two kinds of image apart", function()
    local output = run("mlp", "--data SCRATCH --epochs 4 --lr 0.02")
    assert.matches("on " .. device .. "\nEpoch 1/4 | loss 2%.", output)
    assert.matches("Epoch 4/4 | loss 0%.%d+ | test accuracy 100.00%%.*\nloss\n.* 4\n +epoch\n$", output)
  end)

  it("vision_transformer.lua learns from augmented images", function()
    local output = run("vision_transformer", "--data SCRATCH --epochs 3 --patch 1 --layers 1 --lr 0.01")
    local first, last = output:match("Epoch 1/3 | loss (%S+) .*Epoch 3/3 | loss (%S+) | test accuracy")
    assert.is_true(tonumber(last) < tonumber(first) * 0.8, output)
  end)

  it("char_transformer.lua learns a text, and goes on with it", function()
    scratch.write("text", ("añb"):rep(5))
    local sizes = " --steps 12 --lr 0.05 --batch 2 --context 3 --width 8 --heads 2 --layers 1"
    local output = run("char_transformer", "--text SCRATCH/text --sample 5 --temperature 0.05" .. sizes)
    assert.matches("15 characters of 3 kinds.*step 12/12 | loss 0%.%d+\nloss\n.* step\n\nañbañb\n$", output)
  end)

  it("char_transformer.lua learns with --amp, in float16 where a GPU has no bfloat16", function()
    scratch.write("text", ("ab"):rep(5))
    local sizes = " --steps 12 --lr 0.05 --batch 2 --context 2 --width 4 --heads 1 --layers 1"
    local output = run("char_transformer", "--amp --text SCRATCH/text --sample 3 --temperature 0.05" .. sizes)
    local has_bfloat16 = device == "cpu" or require("tocha").cuda.get_device_capability(device) >= 8
    assert.matches(
      ("in %sfloat16\n.*step 12/12 | loss 0%%.[0-4].*\nabab\n$"):format(has_bfloat16 and "b" or ""),
      output
    )
  end)

  it("resnet.lua reports its loss and accuracy, and drops a last batch of one image", function()
    local output =
      run("resnet", "--data SCRATCH --epochs 1 --batch 4" .. (device == helpers.gpus[1] and " --amp" or ""))
    assert.matches(
      "Epoch 1/1 | batch   1/1 | loss %d%.%d+\nEpoch 1/1 | test accuracy %d+%.00%%.*\nloss\n.* batch\n$",
      output
    )
  end)
end)

launch.describe("resnet.lua under mpiexec", function()
  local scratch = require("spec.support.scratch")()

  it("shares out each batch and the test set, and reports once", function()
    examples.write_set(scratch, "train", "\255\0\0\255\250\9\9\250", "\0\9\0\9")
    examples.write_set(scratch, "t10k", "\240\0", "\0")
    local program = "examples/resnet.lua --device cpu --epochs 1 --batch 4 --data " .. helpers.quote(scratch.folder)
    local output, status = launch.run(launch.MPICH, 2, program)
    assert(status == 0, output)
    assert.matches(
      "^Training[^\n]*\nEpoch 1/1 | batch   1/1 [^\n]*\nEpoch 1/1 | test accuracy 1?0?0%.00%%[^\n]*\nloss\n",
      output
    )
  end)
end)

describe("a training example", function()
  it("explains a bad flag or file, with no traceback", function()
    for wanted, words in pairs {
      ["mlp: --lr must be a number above 0, got fast"] = { "mlp", "--lr", "fast" },
      ["resnet: --epochs must be a whole number from 1"] = { "resnet", "--epochs=0" },
      ["/nonexistent: No such file"] = { "char_transformer", "--device", "cpu", "--text", "/nonexistent" },
      ["has 0 characters"] = { "char_transformer", "--device", "cpu", "--text", "/dev/null" },
    } do
      local output, status = examples.run(table.unpack(words))
      assert.matches(wanted, output, 1, true)
      assert.equal(1, status)
    end
  end)
end)
