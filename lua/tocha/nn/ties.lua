-- Tied tensors: those whose elements overlap in memory, as a weight and its transpose do.
local core = require "tocha.core"

local ties = {}

---@class tocha.nn.Span
---@field index integer of the tensor in the list that was given
---@field tensor any
---@field first integer the address of its first element
---@field last integer the address after its last
---@field is_dense boolean whether its elements fill all that lies between

---@class tocha.nn.Group
---@field [integer] tocha.nn.Span
---@field last integer the address at which the last of them ends

local function starts_earlier(a, b)
  if a.first ~= b.first then return a.first < b.first end
  if a.last ~= b.last then return a.last > b.last end
  return a.index < b.index
end

--- Sorts tensors into groups that overlap, each in the order of memory. Most groups have one member.
---@param tensors any[]
---@param across_storages? boolean also join those that a host program has made apart over one buffer
---@return tocha.nn.Group[]
function ties.groups(tensors, across_storages)
  -- A tensor that is alone in its storage keeps a hidden layout, since nothing will be placed by its strides.
  local lists, by_place, users = {}, {}, {}
  for _, t in ipairs(tensors) do
    local storage = core.span(t, true)
    users[storage] = users[storage] and "many" or "one"
  end
  for _, t in ipairs(tensors) do
    if users[core.span(t, true)] == "many" then core.span(t) end
  end
  for index, t in ipairs(tensors) do
    local storage, first, last, is_dense = core.span(t, true)
    local place = first == last and index or across_storages and t.device or storage
    if not by_place[place] then
      by_place[place] = {}
      lists[#lists + 1] = by_place[place]
    end
    table.insert(by_place[place], { index = index, tensor = t, first = first, last = last, is_dense = is_dense })
  end
  local groups = {}
  for _, spans in ipairs(lists) do
    table.sort(spans, starts_earlier)
    local group
    for _, span in ipairs(spans) do
      if not group or span.first >= group.last then
        group = { last = span.last }
        groups[#groups + 1] = group
      end
      group[#group + 1], group.last = span, math.max(group.last, span.last)
    end
  end
  return groups
end

--- Whether two tensors of one shape have their elements in the same order in memory.
---@return boolean
function ties.are_laid_out_alike(a, b)
  -- This makes a hidden layout show.
  core.span(a)
  core.span(b)
  return a:stride() == b:stride()
end

--- Whether each element of one tensor is the element of the other in the same place.
---@return boolean
function ties.are_same(a, b)
  return select(2, core.span(a, true)) == select(2, core.span(b, true))
    and a.device == b.device
    and a.dtype == b.dtype
    and a.shape == b.shape
    and ties.are_laid_out_alike(a, b)
end

--- The view of `copy` that `part` is of `whole`. `copy` is laid out as the memory from `whole` on is.
---@param whole tocha.nn.Span
---@param part tocha.nn.Span
---@return any
function ties.part_of(copy, whole, part)
  local t = part.tensor
  return core.as_strided(copy, t.shape, t:stride(), (part.first - whole.first) // t:element_size())
end

--- Copies tensors, with no history. Those that were tied are tied among the copies. No other handle is left behind, so
--- memory is free as soon as the originals are.
---@param tensors any[]
---@param destination fun(t: any): string, string a tensor's new device and dtype
---@param filters? table<any, boolean> convolutions' weights, which take their device's layout unless they are tied
---@return any[]
function ties.copy(tensors, destination, filters)
  local copies = {}
  for _, group in ipairs(ties.groups(tensors)) do
    local t = group[1].tensor
    local device, dtype = destination(t)
    local length = (group.last - group[1].first) // t:element_size()
    local source <close> = #group == 1 and t:detach() or core.as_strided(t, { length }, { 1 }, 0)
    local copy <close> = source:to(device, dtype, { copy = true })
    local filter <close> = #group == 1 and filters and filters[t] and core.as_filter(copy) or nil
    for _, span in ipairs(group) do
      copies[span.index] = #group == 1 and (filter or copy):detach() or ties.part_of(copy, group[1], span)
    end
  end
  return copies
end

return ties
