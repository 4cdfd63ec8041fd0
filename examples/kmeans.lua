-- Sorts Fashion-MNIST's training images into clusters by k-means, without looking at their labels.
package.path = debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "?.lua;" .. package.path
local fashion_mnist = require "support.fashion_mnist"
local program = require "support.program"
local tocha = require "tocha"

local options = program.options("kmeans", {
  program.DEVICE,
  { "clusters", "N", "how many to find", default = 10 },
  { "rounds", "N", "the most to make, if images keep changing cluster", default = 200 },
  { "seed", "SEED", "of the first centres", default = 123 },
  fashion_mnist.LIMIT,
  fashion_mnist.DATA,
}, { ... })

--- k-means++: a point becomes the next centre with a chance that grows as its squared distance from the others.
local function first_centres(points, count)
  local centres, gaps = {}, tocha.ones(#points, { device = points.device })
  for i = 1, count do
    if not gaps:any() then program.stop(("%d clusters need as many different images, not %d"):format(count, i - 1)) end
    centres[i] = points[gaps:multinomial(1)]
    local to_newest = tocha.cdist(points, centres[i]):squeeze(2) ^ 2
    gaps = i == 1 and to_newest or gaps:minimum(to_newest)
  end
  return tocha.cat(centres)
end

--- The mean of each cluster's points. An empty cluster keeps its centre.
local function move_centres(centres, points, clusters)
  local sizes = clusters:bincount({ minlength = #centres }):unsqueeze(2)
  local sums = tocha.zeros_like(centres):index_add_(1, clusters, points)
  return tocha.where(sizes:gt(0), sums / sizes, centres)
end

--- Lloyd's algorithm. Gives the cluster of each point.
local function cluster(points, centres)
  local clusters
  for round = 1, options.rounds do
    local distances, nearest = tocha.cdist(points, centres):min(2)
    local moved = clusters and nearest:ne(clusters):sum():item() or #points
    print(("round %3d | mean squared distance %.4f | %d moved"):format(round, (distances ^ 2):mean():item(), moved))
    if moved == 0 then break end
    clusters = nearest
    centres = move_centres(centres, points, clusters)
  end
  return clusters
end

local images, labels = fashion_mnist.read(options, "train")
local points = images:flatten(2):to(options.device):float():div_(255)
print(("Finding %d clusters among %d images, on %s"):format(options.clusters, #points, options.device))

tocha.manual_seed(options.seed)
local start = program.seconds()
local clusters = cluster(points, first_centres(points, options.clusters))
local elapsed = program.seconds() - start

-- How many images of each label each cluster has.
local marks = tocha.nn.functional.one_hot(labels:long() + 1)
local census = tocha.zeros(options.clusters, marks.shape[2], { dtype = "int64" }):index_add_(1, clusters:cpu(), marks)
local majority, commonest = census:max(2)
for i, size in ipairs(census:sum(2)) do
  print(("cluster %2d | %5d images | %5d with label %d"):format(i, size, majority[i], commonest[i] - 1))
end
print(("purity %.2f%%"):format(100 * majority:sum():item() / #points))
print(("time   %.2f s"):format(elapsed))
