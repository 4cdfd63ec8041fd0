local examples = require "spec.support.examples"
local helpers = require "spec.support.helpers"
local png = require "spec.support.png"
local tocha = require "tocha"

local PHOTO = "spec/io/images/jpeg/420.jpg"

describe("the examples' scaling and cropping", function()
  package.path = "examples/?.lua;" .. package.path
  local transform = require("support.photos").transform

  for line in io.lines("spec/io/images/prepared.txt") do
    local name, filter, resize, crop, crc = line:match("(%S+) (%a+) (%d+) (%d+) (%x+)")
    it(("give torchvision's input for %s, %s to %d, cut to %d"):format(name, filter, resize, crop), function()
      local prepare = transform { filter = filter, resize = tonumber(resize), crop = tonumber(crop) }
      local input = prepare(tocha.io.read_image("spec/io/images/" .. name))
      assert.equal(crc, ("%08x"):format(png.crc(input:tobytes())))
    end)
  end
end)

describe("the example", function()
  local scratch = require("spec.support.scratch")()
  local model

  local function path(name) return scratch.folder .. "/" .. name end

  --- @ stands for the scratch folder. The photos are tiny, and so is the network's input.
  local function attempt(command)
    local words = {}
    for word in command:gsub("%.lua", " --device cpu --resize 11 --crop 11", 1):gmatch("%S+") do
      words[#words + 1] = word:gsub("^@", path(""))
    end
    return examples.run(table.unpack(words))
  end

  local function run(command)
    local output, status = attempt(command)
    assert(status == 0, output)
    return output
  end

  local function refuses(command, wanted)
    local output, status = attempt(command)
    assert.matches(wanted, output, 1, true)
    assert.not_matches("traceback", output)
    assert.equal(1, status)
  end

  lazy_setup(function()
    tocha.manual_seed(1)
    model = tocha.models.resnet18(3):eval()
    tocha.save(model:state_dict(), path("weights.safetensors"))
    for channel, class in ipairs { "red", "green" } do
      assert(os.execute("mkdir -p " .. path("photos/" .. class)))
      for i = 1, 6 do
        local image = tocha.randint(0, 60, { 3, 10 + i, 20 - i }):byte()
        image[channel]:add_(180)
        tocha.io.write_image(image, path(("photos/%s/%d.%s"):format(class, i, i % 2 == 0 and "png" or "jpg")))
      end
    end
    scratch.write("photos/red/broken.jpg", "\255\216\255")
  end)

  local function expected_logits(network)
    local middle = tocha.io.read_image(PHOTO)[{ "...", { 5, 15 } }]:permute(2, 3, 1) / 255
    local input = (middle - tocha.tensor { 0.485, 0.456, 0.406 }) / tocha.tensor { 0.229, 0.224, 0.225 }
    return network(input:permute(3, 1, 2):unsqueeze(1))[1]:detach()
  end

  it("classify.lua gives the network's logits, and names the likeliest class first", function()
    scratch.write("names", "\u{feff}ant\r\nbee, honey bee\r\ncat\r\n\r\n")
    local output = run("classify.lua " .. PHOTO .. " @weights.safetensors --names @names --logits @logits.safetensors")
    local logits = expected_logits(model)
    helpers.close(logits, tocha.load(path("logits.safetensors")).logits, 1e-4)
    local lines = {}
    for i, class in ipairs(logits:argsort { descending = true }) do
      lines[i] = ("%6.2f%%  %s\n"):format(100 * logits:softmax(1)[class], ({ "ant", "bee, honey bee", "cat" })[class])
    end
    assert.equal(table.concat(lines), output)
  end)

  for _, name in ipairs { "resnet34", "resnet50" } do
    it("classify.lua knows " .. name .. " by its keys, in half precision too", function()
      local deep = tocha.models[name](7):eval():half()
      tocha.save(deep:state_dict(), path("deep.safetensors"))
      local output = run("classify.lua --top 1 " .. PHOTO .. " @deep.safetensors")
      assert.matches("%  class " .. expected_logits(deep:float()):argmax():item() .. "\n", output, 1, true)
    end)
  end

  it("finetune.lua learns the classes without a damaged photo, and classify.lua uses the result", function()
    local output = run("finetune.lua @photos @weights.safetensors --checkpoint @head.safetensors --epochs 8")
    assert.matches("Leaving out [^\n]*broken.jpg: the JPEG data are cut short", output)
    assert.matches("Epoch 8/8 | loss 0%.%d+ | test photos right: 2 of 2\n", output)
    local curve = helpers.output_of(
      ([[local tocha = require "tocha"
      tocha.plot.line(tocha.load(%q).losses, { ylabel = "loss", xlabel = "epoch" })]]):format(
        path("head.safetensors")
      )
    )
    assert.matches("2 of 2\n" .. curve .. "Use it", output, 1, true)
    for _, class in ipairs { "red", "green" } do
      local command = "classify.lua @photos/%s/5.jpg @weights.safetensors --head @head.safetensors"
      assert.equal(class, run(command:format(class)):match("%a+"))
    end
  end)

  it("finetune.lua resumes bit for bit, and only for the same classes and weights", function()
    local command = "finetune.lua @photos @weights.safetensors --all --batch 5 --checkpoint @%s.safetensors --epochs %d"
    run(command:format("whole", 4))
    run(command:format("parts", 2))
    assert.matches("after epoch 2\nTraining on 13 photos.*\nEpoch 3/4", run(command:format("parts", 4)))
    assert.matches("Nothing is left to do", run(command:format("parts", 4)))

    assert(os.execute(("cd %s && cp -r photos more && cp -r more/red more/pink"):format(scratch.folder)))
    refuses(command:format("parts", 9):gsub("@photos", "@more"), "is for the classes green, red")
    tocha.save(tocha.models.resnet18(3):state_dict(), path("other.safetensors"))
    refuses(command:format("parts", 9):gsub("@weights", "@other"), "on top of other weights")
    refuses(command:format("parts", 9) .. " --crop 9", "was trained with --resize 11 --crop 11 --filter bicubic")
    refuses("classify.lua " .. PHOTO .. " @weights.safetensors --head @parts.safetensors --filter bilinear", "bicubic;")
    refuses(command:format("other", 9), "is not a checkpoint")

    local whole, parts = tocha.load(path("whole.safetensors")), tocha.load(path("parts.safetensors"))
    helpers.same(whole.head.weight, parts.head.weight)
    assert.equal(4, #parts.losses)
    assert.same(whole.losses, parts.losses)
  end)

  it("finetune.lua stops at Ctrl-C, and does not take it for a damaged photo", function()
    local output, status = helpers.run_lua(
      ([[local tocha = require "tocha"
      local read = tocha.io.read_image
      function tocha.io.read_image(path)
        io.popen("kill -INT $PPID"):close()
        return read(path)
      end
      loadfile "examples/finetune.lua"(%q, %q, "--checkpoint", %q, "--device", "cpu")]]):format(
        path("photos"),
        path("weights.safetensors"),
        path("stopped.safetensors")
      )
    )
    assert.matches("\nfinetune: interrupted\n$", output)
    assert.equal(1, status)
  end)

  it("classify.lua or finetune.lua explains bad input, with no traceback", function()
    local classify = "classify.lua " .. PHOTO
    tocha.save({ ["fc.weight"] = tocha.ones(3, 512) }, path("part.safetensors"))
    tocha.save({ wte = tocha.ones(1) }, path("text.safetensors"))
    scratch.write("few", "ant\n")
    refuses("classify.lua", "IMAGE is missing\nusage: lua5.4 classify.lua IMAGE [WEIGHTS] [flags]")
    refuses(classify .. " @weights.safetensors more", "unknown argument more")
    refuses("classify.lua @weights.safetensors " .. PHOTO, "does not start as a PNG or a JPEG")
    refuses(classify .. " @absent.safetensors", "No such file or directory\nLeave WEIGHTS out")
    refuses(classify .. " @text.safetensors", "holds no ResNet")
    refuses(classify .. " @part.safetensors", "does not fit resnet18: missing keys: conv1.weight")
    refuses(classify .. " @weights.safetensors --names @few", "has 1 names, and the model 3 classes")
    refuses(classify .. " @weights.safetensors --crop 12", "--crop 12 is more than --resize 11")
    refuses(classify .. " @weights.safetensors --filter sharp", "bicubic or bilinear")
    refuses("finetune.lua @photos/red @weights.safetensors", "holds no folders")
    refuses("finetune.lua @photos @weights.safetensors --checkpoint @absent/a.safetensors", "No such file")
  end)

  helpers.with_gpus(1, "on a GPU", function(gpu)
    it("finetune.lua goes on from the CPU's checkpoint, and classify.lua agrees with the CPU", function()
      assert(
        os.execute(
          ("cd %s && mkdir -p two/a two/b && cp photos/red/1.jpg two/a && cp photos/green/1.jpg two/b"):format(
            scratch.folder
          )
        )
      )
      local train = "finetune.lua @two @weights.safetensors --checkpoint @gpu.safetensors --epochs "
      run(train .. 1)
      assert.matches("on " .. gpu .. "\nEpoch 2/2", run(train .. "2 --device " .. gpu), 1, true)
      run(("classify.lua %s @weights.safetensors --logits @gpu.safetensors --device %s"):format(PHOTO, gpu))
      helpers.close(expected_logits(model), tocha.load(path("gpu.safetensors")).logits, 1e-3)
    end)
  end)
end)
