-- A line search for the strong Wolfe conditions: algorithms 3.5 and 3.6 of Nocedal and Wright's Numerical Optimization.
-- It lengthens the step until two points bracket a minimum, and then narrows that bracket by cubic interpolation.

---@class tocha.optim.Point
---@field t number the length of the step
---@field loss number
---@field slope number the loss's, along the line
---@field gradient any

--- The share of the first slope that a step must gain, and the share that may be left at its end.
local DECREASE, CURVATURE = 1e-4, 0.9
local SMALLEST_MOVE = 1e-9

--- Where the cubic through two points is least, from `low` to `high`; or halfway, if it has no minimum.
local function cubic_minimum(a, b, low, high)
  if a.t > b.t then
    a, b = b, a
  end
  local d1 = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t)
  local d2 = math.sqrt(d1 ^ 2 - a.slope * b.slope)
  local t = b.t - (b.t - a.t) * ((b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2))
  return t == t and math.min(math.max(t, low), high) or (low + high) / 2
end

--- A loss that is NaN has not.
local function has_decreased(start, point) return point.loss <= start.loss + DECREASE * point.t * start.slope end

local function is_flat(start, point) return math.abs(point.slope) <= -CURVATURE * start.slope end

--- Gives a point that will do, or else the ends of a bracket; and then the number of trials after the first.
local function bracket(evaluate, start, t, limit)
  local previous, point = start, evaluate(t)
  for trials = 0, limit - 1 do
    if not has_decreased(start, point) or trials > 1 and point.loss >= previous.loss then
      return previous, point, trials
    end
    if is_flat(start, point) then return point, nil, trials end
    if point.slope >= 0 then return previous, point, trials end
    local further = cubic_minimum(previous, point, point.t + 0.01 * (point.t - previous.t), 10 * point.t)
    previous, point = point, evaluate(further)
  end
  return start, point, limit
end

local function best_first(a, b)
  if b.loss < a.loss then return b, a end
  return a, b
end

--- The next length to try between two points. One that is near an end twice in a row, or on it, moves a tenth inwards.
local function trial_between(a, b, was_near_end)
  local low, high = math.min(a.t, b.t), math.max(a.t, b.t)
  local t, margin = cubic_minimum(a, b, low, high), 0.1 * (high - low)
  if math.min(high - t, t - low) >= margin then return t, false end
  if not was_near_end and t > low and t < high then return t, true end
  return high - t < t - low and high - margin or low + margin, false
end

---@param evaluate fun(t: number): tocha.optim.Point
---@param start tocha.optim.Point
---@param t number the first length to try
---@param reach number how far a step of length 1 moves any element
---@param limit integer of the trials after the first
---@return tocha.optim.Point
return function(evaluate, start, t, reach, limit)
  local best, other, trials = bracket(evaluate, start, t, limit)
  if not other then return best end
  best, other = best_first(best, other)
  local is_near_end = false
  for _ = trials + 1, limit do
    if math.abs(other.t - best.t) * reach < SMALLEST_MOVE then break end
    t, is_near_end = trial_between(best, other, is_near_end)
    local point = evaluate(t)
    if not has_decreased(start, point) or point.loss >= best.loss then
      best, other = best_first(best, point)
    elseif is_flat(start, point) then
      return point
    else
      best, other = point, point.slope * (other.t - best.t) >= 0 and best or other
    end
  end
  return best
end
