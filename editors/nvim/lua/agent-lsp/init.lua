-- The plugin's public functions.
local M = {}

---Optional: the plugin works without it.
---@param options? agent_lsp.Options
function M.setup(options)
  require('agent-lsp.config').set(options or {})
end

---The model, tokens and cost of the panel's chat, for a status line. Empty until the agent has been used.
---@return string
function M.status()
  local panel = package.loaded['agent-lsp.panel']
  return panel and panel.chat and require('agent-lsp.panel.bars').status(panel.chat) or ''
end

return M
