-- A module's tensors as a flat table with PyTorch's keys, and back.
local arguments = require "tocha.support.arguments"
local assignment = require "tocha.nn.assignment"
local core = require "tocha.core"
local listing = require "tocha.support.listing"
local map = require "tocha.support.map"
local placement = require "tocha.nn.placement"
local ties = require "tocha.nn.ties"
local tree = require "tocha.nn.tree"

local tocha = core.tocha

local NAME = "load_state_dict"
local MAX_KEYS_SHOWN = 5
local SETTINGS = { { "strict", arguments.FLAG, true }, { "assign", arguments.FLAG, false } }

local state = {}

local function is_stored(member) return member.role == "parameter" or member.role == "buffer" end

local function stored_members(module)
  local stored = {}
  for _, member in ipairs(assignment.check_unseen(tree.descendants(module, true))) do
    if is_stored(member) then stored[#stored + 1] = member end
  end
  return stored
end

--- The tensors share the module's memory, and need no gradient.
---@return table<string, any>
function state.state_dict(module)
  local tensors = {}
  for _, member in ipairs(stored_members(module)) do
    if tensors[member.name] then arguments.fail("state_dict", "two tensors are named %q; rename one", member.name) end
    tensors[member.name] = member.value:detach()
  end
  return listing.of(tensors)
end

--- The module's tensors, each with its `source` in the state if it has one; then the keys that name none of them.
local function match_keys(module, given)
  local members, known, unexpected = stored_members(module), {}, {}
  for _, member in ipairs(members) do
    known[member.name], member.source = true, given[member.name]
  end
  local find = tree.finder(module)
  for key, source in pairs(given) do
    local member = not known[key] and type(key) == "string" and find(key)
    if member and is_stored(member) then
      members[#members + 1] = { name = key, value = member.value, role = member.role, source = source }
    elseif not known[key] then
      unexpected[#unexpected + 1] = type(key) == "string" and key or arguments.describe(key)
    end
  end
  table.sort(unexpected)
  return members, unexpected
end

local function holder_among(holders, part)
  for _, holder in ipairs(holders) do
    local whole = holder.span
    local surrounds = whole.is_dense and whole.first <= part.first and part.last <= whole.last
    if surrounds or ties.are_same(whole.tensor, part.tensor) then return holder end
  end
end

--- Gives a `holder` to each member whose elements are all loaded under another name.
local function find_holders(members)
  local tensors = map(members, function(member) return member.value end)
  for _, group in ipairs(ties.groups(tensors)) do
    local holders = {}
    for _, has_source in ipairs { true, false } do
      for _, span in ipairs(group) do
        local member = members[span.index]
        if (member.source ~= nil) == has_source then
          member.span, member.holder = span, holder_among(holders, span)
          if has_source and not member.holder then holders[#holders + 1] = member end
        end
      end
    end
  end
end

local function missing_keys(members)
  local missing = {}
  for _, member in ipairs(members) do
    -- Many published weights have no such counters, and PyTorch loads them.
    local is_counter = member.name:find("%f[%w_]num_batches_tracked$")
    if member.source == nil and not member.holder and not is_counter then missing[#missing + 1] = member.name end
  end
  return missing
end

local function keys_text(kind, keys)
  if #keys == 0 then return "" end
  local rest = #keys > MAX_KEYS_SHOWN and (" and %d more"):format(#keys - MAX_KEYS_SHOWN) or ""
  return ("%s keys: %s%s; "):format(kind, table.concat(keys, ", ", 1, math.min(#keys, MAX_KEYS_SHOWN)), rest)
end

--- The member's source, with no history and in the shape of its tensor.
local function checked_source(member)
  local name, target, source = member.name, member.value, member.source
  if not tocha.is_tensor(source) then
    arguments.fail(NAME, "%s is %s, not a tensor", name, arguments.describe(source))
  end
  if not arguments.is_live_tensor(source) then arguments.fail(NAME, "%s has been freed", name) end
  -- Early PyTorch had no 0-d tensors, and its files have a vector of one element in their place.
  if target.ndim == 0 and source.shape == { 1 } then return source:detach():squeeze() end
  if source.shape ~= target.shape then
    arguments.fail(NAME, "%s has the shape %s in the state, but %s in the module", name, source.shape, target.shape)
  end
  return source:detach()
end

--- What its holder's source gives a tied member. That source may have to be laid out as the holder is.
local function share_of(member)
  local holder = member.holder
  local source = holder.source
  if ties.are_same(holder.value, member.value) then return source end
  if not ties.are_laid_out_alike(source, holder.value) then
    holder.source = tocha.empty_like(holder.value, { device = source.device, dtype = source.dtype }):copy_(source)
  end
  return ties.part_of(holder.source, holder.span, member.span)
end

local function check_tie(member)
  local share, source = share_of(member), member.source
  if ties.are_same(share, source) or share == source or share:allclose(source:to(share), 0, 0, true) then return end
  local text = "%s and %s are tied in the module, but differ in the state; leave one out, or untie them"
  arguments.fail(NAME, text, member.holder.name, member.name)
end

local function take_sources(members)
  -- Every holder's layout is settled before any source is taken.
  for _, member in ipairs(members) do
    if member.holder then share_of(member) end
  end
  local taking, seen = {}, {}
  for _, member in ipairs(members) do
    local t, source = member.value, member.holder and share_of(member) or member.source
    if source and not seen[tree.identity(t)] then
      local required = t.is_leaf and t.requires_grad
      if required and not arguments.is_differentiable(source) then
        arguments.fail(NAME, "%s requires grad, so it cannot be assigned a tensor of %s", member.name, source.dtype)
      end
      seen[tree.identity(t)], member.replacement = true, source:detach():requires_grad_(required)
      taking[#taking + 1] = member
    end
  end
  placement.replace(taking)
end

--- Copies the sources that lie in the module's own memory, which an earlier write could change.
local function clone_overlapping(targets, sources)
  local all = table.move(sources, 1, #sources, #targets + 1, table.move(targets, 1, #targets, 1, {}))
  for _, group in ipairs(ties.groups(all, true)) do
    local has_target = false
    for _, span in ipairs(group) do
      has_target = has_target or span.index <= #targets
    end
    for _, span in ipairs(has_target and group or {}) do
      if span.index > #targets then sources[span.index - #targets] = span.tensor:clone() end
    end
  end
end

--- A copy between devices can fail: it reports a GPU's earlier errors, and needs room for the source to cast or spread
--- it out. So the errors are asked for, and the largest such copy of each kind is tried on the side.
local function try_copies(targets, sources)
  local largest, gpus = {}, {}
  for i, target in ipairs(targets) do
    local source = sources[i]
    if source.device ~= target.device then
      gpus[source.device], gpus[target.device] = source.is_cuda or nil, target.is_cuda or nil
      local is_direct = source.dtype == target.dtype and source:is_contiguous() and target:is_contiguous()
      local kind = not is_direct and source.device .. source.dtype .. target.device .. target.dtype
      if kind and target:numel() > (largest[kind] and targets[largest[kind]]:numel() or 0) then largest[kind] = i end
    end
  end
  for gpu in pairs(gpus) do
    tocha.cuda.synchronize(gpu)
  end
  for _, i in pairs(largest) do
    local trial <close> = tocha.empty_like(targets[i])
    trial:copy_(sources[i])
  end
end

local function copy_sources(members)
  local targets, sources = {}, {}
  for _, member in ipairs(members) do
    if member.source and not member.holder and not ties.are_same(member.value, member.source) then
      arguments.check_writable(NAME, member.value, "the module's %s", member.name)
      targets[#targets + 1], sources[#targets + 1] = member.value, member.source
    end
  end
  clone_overlapping(targets, sources)
  try_copies(targets, sources)
  core.uninterrupted(core.copy_each, targets, sources)
end

--- All that can fail comes before the first write.
---@return string[] missing_keys, string[] unexpected_keys
function state.load_state_dict(module, given, ...)
  local options = arguments.read(NAME, SETTINGS, ...)
  if type(given) ~= "table" or tree.is_module(given) then
    local found = tree.is_module(given) and "a module" or arguments.describe(given)
    arguments.fail(NAME, "expected a table of tensors, as model:state_dict() gives, got %s", found)
  end
  local members, unexpected = match_keys(module, given)
  arguments.call_as(NAME, find_holders, members)
  local missing = missing_keys(members)
  if options.strict and #missing + #unexpected > 0 then
    local keys = keys_text("missing", missing) .. keys_text("unexpected", unexpected)
    arguments.fail(NAME, "%s{strict = false} loads the keys that match", keys)
  end

  for _, member in ipairs(members) do
    if member.source ~= nil then member.source = checked_source(member) end
  end
  for _, member in ipairs(members) do
    if member.source and member.holder then check_tie(member) end
  end
  arguments.call_as(NAME, options.assign and take_sources or copy_sources, members)
  return listing.of(missing), listing.of(unexpected)
end

return state
