-- The text of the panel's window bars and of status lines.
local chats = require('agent-lsp.chat')
local keys = require('agent-lsp.keys')

local M = {}

---@param text string
---@return string
local function escape(text)
  return (text:gsub('%%', '%%%%'):gsub('%c', ' '))
end

---@param usage? agent_lsp.Usage
---@return string[]
local function spending(usage)
  local tokens = usage and usage.inputTokens + usage.outputTokens or 0
  if not usage or tokens == 0 then
    return {}
  end
  local parts = { tokens < 1000 and tokens .. ' tokens' or ('%.1fk tokens'):format(tokens / 1000) }
  parts[#parts + 1] = usage.costUsd and (usage.costUsd < 0.1 and '$%.3f' or '$%.2f'):format(usage.costUsd)
  parts[#parts + 1] = usage.contextPercent and ('%.0f%% full'):format(usage.contextPercent)
  return parts
end

---@param chat agent_lsp.Chat
---@return string[]
local function setup(chat)
  local shown = vim.tbl_extend('keep', chat.chosen, chat.reported)
  local parts = { shown.model or 'Agent' }
  for _, name in ipairs({ 'agent', 'approval' }) do
    parts[#parts + 1] = shown[name] ~= 'default' and shown[name] or nil
  end
  return parts
end

---@param chat agent_lsp.Chat
---@return string?
local function activity(chat)
  if chat:is_waiting() then
    return 'Waiting for you'
  elseif chats.waiting() then
    return 'Another chat waits: :Agent sessions'
  end
  return chat.running and (chat.step or 'Working…') or nil
end

---Plain text, not escaped for 'statusline'.
---@param chat agent_lsp.Chat
---@return string
function M.status(chat)
  local parts = vim.list_extend(setup(chat), spending(chat.usage))
  parts[#parts + 1] = activity(chat)
  return table.concat(parts, ' · ')
end

---@param chat agent_lsp.Chat
---@return string
function M.transcript(chat)
  local left, right = table.concat(setup(chat), ' · '), table.concat(spending(chat.usage), ' · ')
  return (' %%<%s %%=%%#AgentLspDetail#%s '):format(escape(left), escape(right))
end

---@param chat agent_lsp.Chat
---@param attachment? string what will go with the next message
---@return string
function M.input(chat, attachment)
  local state, hint = activity(chat), keys.hint({ 'send', 'send' }) .. '  @ file'
  if chat.questions[1] then
    hint = keys.hint({ 'send', chat.questions[1].asked.kind == 'question' and 'answer' or 'deny, saying why' })
  elseif chat.running then
    hint = keys.hint({ 'send', 'steer' }, { 'stop', 'stop' })
  end
  local highlight = chats.waiting() and '%#AgentLspAttention#' or chat.running and '%#AgentLspRunning#' or ''
  local left = state or attachment and 'Message, with ' .. attachment or 'Message'
  return (' %s%%<%s %%=%%#AgentLspDetail#%s '):format(highlight, escape(left), escape(hint))
end

return M
