-- The classes of tocha.transforms, which are loaded when one of them is first asked for.
local transforms = {}

for _, family in ipairs { "containers", "colours", "crops", "mixing", "warps" } do
  for name, class in pairs(require("tocha.transforms." .. family)) do
    transforms[name] = class
  end
end

return transforms
