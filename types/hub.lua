---@meta
-- # The Hugging Face hub
-- [The hub](topics/hub.md) explains the cache and the environment's settings.

---@class tocha.hub
local hub = {}

--- Downloads a file of a repository on the Hugging Face hub, unless it is in the cache, and returns its local path.
--- `revision` ("main") is a branch, a tag or a commit.
---
--- ```lua
--- local path = tocha.hub.download("HuggingFaceTB/SmolLM2-135M-Instruct", "config.json")
--- path:match("[^/]*$") --> config.json
--- ```
---@param repository string
---@param file string
---@param options? {repository?: string, file?: string, revision?: string}
---@return string
function hub.download(repository, file, options) end
