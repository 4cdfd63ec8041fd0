-- Follows every link between the project's Markdown pages.
local pages = require "spec.support.pages"

local function without_code_blocks(page) return (pages.read(page):gsub("\n```.-\n```+", "")) end

--- The set of a page's anchors, made from its headings as GitHub makes them.
local function anchors(page)
  local found = {}
  for heading in ("\n" .. without_code_blocks(page)):gmatch("\n#+ ([^\n]+)") do
    local name = heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-")
    local anchor, repeats = name, 0
    while found[anchor] do
      repeats = repeats + 1
      anchor = name .. "-" .. repeats
    end
    found[anchor] = true
  end
  return found
end

--- Where a page's links and pictures lead, less the addresses on the web.
local function links(page)
  local text, targets = without_code_blocks(page):gsub("`[^`]*`", ""), {}
  for _, pattern in ipairs { "%]%(([^)%s]+)%)", '<img src="(.-)"' } do
    for target in text:gmatch(pattern) do
      if not target:find("^%a+://") then targets[#targets + 1] = target end
    end
  end
  return targets
end

local function resolves(target, page)
  local path, anchor = target:match("^([^#]*)#?(.*)$")
  path = path == "" and page or page:gsub("[^/]*$", "") .. path
  local file <close> = io.open(path)
  return file and (anchor == "" or anchors(path)[anchor])
end

describe("links", function()
  for _, page in ipairs(pages.list("README.md CHANGELOG.md docs types")) do
    it("lead somewhere from " .. page, function()
      local broken = {}
      for _, target in ipairs(links(page)) do
        if not resolves(target, page) then broken[#broken + 1] = target end
      end
      assert.same({}, broken)
    end)
  end

  it("lead from the README to every page of the guide, the topics and the internals", function()
    local targets = " " .. table.concat(links("README.md"), " ") .. " "
    for _, page in ipairs(pages.list("docs/guide docs/topics docs/internals")) do
      assert.matches(" " .. page .. " ", targets, 1, true)
    end
  end)
end)
