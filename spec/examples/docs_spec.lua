-- Runs every Lua example of the README and the manual as a reader would: in a new interpreter and a scratch folder.
local helpers = require "spec.support.helpers"
local pages = require "spec.support.pages"
local tocha = require "tocha"

local RUNNER = [[
package.path, package.cpath = %q, %q
tocha = require "tocha"
assert(load(%q, "@example.lua"))()]]

--- The search path, as seen from any folder.
local function absolute(search_path)
  return (
    search_path:gsub("[^;]+", function(entry) return entry:find("^/") and entry or pages.root .. "/" .. entry end)
  )
end

--- What the example prints, with two spaces between values.
local function run(source, folder)
  local script = RUNNER:format(absolute(package.path), absolute(package.cpath), source)
  local terminal = { LC_ALL = "C.UTF-8", TERM = "xterm" }
  local output, status = helpers.run_lua(script, terminal, ("cd %s || exit;"):format(helpers.quote(folder)))
  assert(status == 0, output)
  return (output:gsub("\t", "  "))
end

--- What the example's `-->` comments say that it prints.
local function promised(source)
  local lines = {}
  for line in source:gmatch("%-%-> ([^\n]*\n)") do
    lines[#lines + 1] = line
  end
  return table.concat(lines)
end

local function needs_gpu(source) return source:find("cuda") and not source:find("is_available") end

describe("the manual", function()
  local scratch = require("spec.support.scratch")()

  -- The files that the examples take for granted.
  lazy_setup(function()
    assert(os.execute(("cd %s && mkdir -p photos/cats resnet18"):format(helpers.quote(scratch.folder))))
    local photo = tocha.zeros(3, 8, 12, { dtype = "uint8" })
    tocha.io.write_image(photo, scratch.folder .. "/cat.jpg")
    tocha.io.write_image(photo, scratch.folder .. "/photos/cats/1.jpg")
    assert(os.execute(("cp spec/io/passengers.csv %s/train.csv"):format(helpers.quote(scratch.folder))))
    assert(os.execute(("cp spec/io/passengers.csv %s/test.csv"):format(helpers.quote(scratch.folder))))
    tocha.save(tocha.models.resnet18():state_dict(), scratch.folder .. "/resnet18/model.safetensors")
  end)

  local function declare(name, source)
    it(name, function()
      local printed, expected = run(source, scratch.folder), promised(source)
      if expected ~= "" then assert.equal(expected, printed) end
    end)
  end

  for _, page in ipairs(pages.list("README.md docs/guide docs/topics docs/internals")) do
    local text = pages.read(page)
    for start, source in text:gmatch("()```lua\n(.-)```") do
      local name = ("has an example that works at %s:%d"):format(page, select(2, text:sub(1, start):gsub("\n", "")) + 1)
      if needs_gpu(source) then
        helpers.with_gpus(1, "with a GPU", function() declare(name, source) end)
      else
        declare(name, source)
      end
    end
  end

  it("shows the picture that the README's example draws", function()
    run(pages.read("README.md"):match("```lua\n(.-)```"), scratch.folder)
    local drawn, shown = tocha.io.read_image(scratch.folder .. "/spirals.png"), tocha.io.read_image("docs/spirals.png")
    -- The last bits differ between processors, and training magnifies them.
    assert.is_true((drawn:float() - shown):abs():mean():item() < 2)
  end)

  it("has a guide of at most 9,000 words", function()
    local words = 0
    for _, page in ipairs(pages.list("docs/guide")) do
      words = words + select(2, pages.read(page):gsub("%S+", ""))
    end
    assert.is_true(words > 0 and words <= 9000, words .. " words")
  end)
end)
