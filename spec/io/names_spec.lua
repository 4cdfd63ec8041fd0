local helpers = require "spec.support.helpers"
local tocha = require "tocha"

describe("a name from a file", function()
  local scratch = require("spec.support.scratch")()

  local NAME, SHOWN = "é\27[2J\n\u{9B}\u{202E}z", "é\\x1b[2J\\x0a\\u{9b}\\u{202e}z"

  local function saved(value, extension)
    local path = scratch.folder .. "/named" .. extension
    tocha.save(value, path)
    return path
  end

  for place, fail in pairs {
    ["a checkpoint's key"] = function()
      tocha.nn.ReLU():load_state_dict(tocha.load(saved({ [NAME] = tocha.ones(1) }, ".safetensors")))
    end,
    ["a key that cannot be saved"] = function() saved({ [NAME] = print }, ".safetensors") end,
    ["a CSV header"] = function()
      tocha.io.read_csv(scratch.write("named.csv", ('"%s",b\n1,2\n'):format(NAME)), { columns = "c" })
    end,
    ["a file's name"] = function() tocha.io.read_image(scratch.write(NAME, "")) end,
    ["a folder's name"] = function()
      assert(os.execute("mkdir -p " .. helpers.quote(scratch.folder .. "/photos/" .. NAME)))
      tocha.data.ImageFolder(scratch.folder .. "/photos")
    end,
  } do
    it("is escaped in an error about " .. place, function() helpers.fails(fail, SHOWN) end)
  end

  it("is escaped in any other error, as are bytes that are not UTF-8", function()
    helpers.fails(function() tocha.ones(1, { dtype = "\27c\x9b" }) end, "\\x1bc\\x9b")
    helpers.fails(function() tocha.nn.Linear(1, 1, { ["\27c\x9b"] = 1 }) end, "\\x1bc\\x9b")
  end)

  it("loses its control characters in a plot", function()
    local path = scratch.folder .. "/named.svg"
    tocha.plot.line({ 1, 2 }, { title = NAME, file = path })
    assert.truthy(require("spec.support.files").read(path):find(">é [2J   z<", 1, true))
  end)
end)
