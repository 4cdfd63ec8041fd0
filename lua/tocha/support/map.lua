--- A new sequence of `fn(item, position)` for each item of `list`.
---@param list any[]
---@param fn fun(item: any, position: integer): any
---@return any[]
return function(list, fn)
  local results = {}
  for i, item in ipairs(list) do
    results[i] = fn(item, i)
  end
  return results
end
