-- Finds and reads the project's Markdown pages.
local pages = {}

local function lines_of(command)
  local pipe, lines = assert(io.popen(command)), {}
  for line in pipe:lines() do
    lines[#lines + 1] = line
  end
  assert(pipe:close())
  return lines
end

--- The checkout's absolute path.
pages.root = lines_of("pwd")[1]

--- The pages among `places`, which are files and folders apart by spaces, in sorted order.
function pages.list(places)
  local paths = lines_of(("find %s -name '*.md'"):format(places))
  table.sort(paths)
  return paths
end

function pages.read(path)
  local file <close> = assert(io.open(path))
  return file:read("a")
end

return pages
