local helpers = require "spec.support.helpers"
local reference = require "tools.reference"
local tocha = require "tocha"

local methods = require("tocha.core").methods

--- Every public function, by the name that the reference gives it.
local function public_functions()
  local found = {}
  local function add(prefix, members)
    for name, member in pairs(members) do
      require("tocha.support.lazy").load_classes(member)
      local is_class = type(member) == "table" and getmetatable(member) ~= nil and member ~= tocha.i
      if (type(member) == "function" or is_class) and not name:find("^__") then found[prefix .. name] = member end
      if type(member) == "table" and not is_class and not name:find("^__") then add(prefix .. name .. ".", member) end
    end
  end
  add("tocha.", tocha)
  add("t:", methods)
  add("module:", tocha.nn.Module)
  add("loader:", getmetatable(tocha.data.DataLoader(tocha.data.TensorDataset(tocha.ones(1)))))
  add("bar:", getmetatable(tocha.progress(1)))
  add("tokenizer:", getmetatable(tocha.text.Tokenizer("spec/text/recorded/bert")))
  local model = tocha.models.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
  add("model:", { generate = model.generate, new_cache = model.new_cache })
  add("encoder:", { encode = tocha.models.SentenceEncoder("sentence-transformers/all-MiniLM-L6-v2").encode })
  add("event:", getmetatable(tocha.cuda.Event()).__index)
  if tocha.Generator then add("generator:", getmetatable(tocha.Generator(1)).__index) end
  return found
end

local entries, documented = {}, {}
for _, section in ipairs(reference.read()) do
  for _, entry in ipairs(section.entries) do
    table.insert(entries, entry)
    for _, member in ipairs { entry, table.unpack(entry.aliases) } do
      documented[reference.full_name(member)] = entry
      if member.owner == "operations" then documented["t:" .. member.name] = entry end
    end
  end
end

local function only_in(these, those)
  local names = {}
  for name in pairs(these) do
    names[#names + 1] = not those[name] and name or nil
  end
  table.sort(names)
  return table.concat(names, " ")
end

local function declare_examples(needs_gpu)
  for _, entry in ipairs(entries) do
    if reference.needs_gpu(entry) == needs_gpu then
      it("has an example of " .. reference.full_name(entry) .. " that gives what it says", function()
        local checked = 0
        reference.run(entry.example, function(promised, shown)
          assert.equal(promised, shown)
          checked = checked + 1
        end)
        assert.is_true(checked > 0, "the example has no --> line")
      end)
    end
  end
end

describe("the reference", function()
  it("has every public function", function() assert.equal("", only_in(public_functions(), documented)) end)

  it("has nothing that does not exist", function() assert.equal("", only_in(documented, public_functions())) end)

  it("names every option that a function says it has", function()
    local missing, asked = {}, 0
    for name, fn in pairs(public_functions()) do
      local entry = documented[name]
      local last = entry and entry.parameters[#entry.parameters]
      local listed = last and last.name == "options?" and last.type or ""
      local _, message = pcall(fn, { no_such_option = true })
      for option in (tostring(message):match("the options are (.*)") or ""):gmatch("[%w_]+") do
        asked = asked + 1
        missing[name .. "{" .. option .. "}"] = entry and not listed:find("%f[%w_]" .. option .. "%f[^%w_]") or nil
      end
    end
    assert.is_true(asked > 100)
    assert.equal("", only_in(missing, {}))
  end)

  it("has each entry once, on its namespace's page", function()
    local pages, count = reference.pages(), 0
    for name, text in pairs(pages) do
      count = count + select(2, text:gsub("\n### ", ""))
      assert.is_truthy(name == "README.md" or pages["README.md"]:find("(" .. name .. ")", 1, true), name)
    end
    assert.equal(#entries, count)
    assert.matches("\n### t:to\n", pages["tocha.md"])
    assert.matches("\n### module:train\n", pages["nn.md"])
    assert.matches("\n### nn.functional.one_hot\n", pages["nn.functional.md"])
    assert.matches("\n### optim.Adam\n.*```text\ng = grad", pages["optim.md"])
  end)

  it("links only to pages and headings that exist", function()
    local pages, broken = reference.pages(), {}
    local function read(path)
      local file <close> = io.open("docs/reference/" .. path)
      return file and file:read("a")
    end
    local anchors = {}
    local function anchors_of(path)
      if anchors[path] then return anchors[path] end
      local text = pages[path:gsub("^%.%./reference/", "")] or read(path)
      anchors[path] = { [""] = text ~= nil }
      for title in (text or ""):gmatch("\n#+ ([^\n]+)") do
        anchors[path][title:lower():gsub("[^%w _-]", ""):gsub(" ", "-")] = true
      end
      return anchors[path]
    end
    for name, text in pairs(pages) do
      for path, anchor in text:gsub("```.-```", ""):gmatch("%]%(([^)#]*)#?([^)]*)%)") do
        broken[path .. "#" .. anchor] = not anchors_of(path == "" and name or path)[anchor] or nil
      end
    end
    assert.equal("", only_in(broken, {}))
  end)

  declare_examples(false)
  helpers.with_gpus(1, "on a GPU", function() declare_examples(true) end)
end)
