-- What the user can ask of a chat.
local chats = require('agent-lsp.chat')
local context = require('agent-lsp.chat.context')
local disk = require('agent-lsp.editor.disk')
local events = require('agent-lsp.chat.events')
local looks = require('agent-lsp.chat.looks')
local questions = require('agent-lsp.chat.questions')
local say = require('agent-lsp.say')
local server = require('agent-lsp.server')

local M = {}

---@param chat agent_lsp.Chat
---@param message string
---@param attachments agent_lsp.Attachment[]
---@param on_refusal fun()
local function start_run(chat, message, attachments, on_refusal)
  local unique, names = {}, {}
  for _, attachment in ipairs(vim.list_extend(attachments, context.mentioned(chat.root, message))) do
    local name = context.name(chat.root, attachment)
    if not vim.list_contains(names, name) then
      table.insert(names, name)
      table.insert(unique, attachment)
    end
  end
  chat.attaching = names
  local params = vim.tbl_extend('error', chat.chosen, { message = message, sessionId = chat.id, context = unique })
  chat:begin('agent/chat', params, function()
    chat.attaching, chat.attached = nil, nil
    on_refusal()
  end)
end

---Answers the open question, steers the run or starts one.
---@param chat agent_lsp.Chat
---@param message string
---@param attachments agent_lsp.Attachment[]
---@param on_refusal fun()
function M.send(chat, message, attachments, on_refusal)
  if chat.questions[1] then
    return questions.reply(chat, message)
  elseif not chat.running then
    return start_run(chat, message, attachments, on_refusal)
  end
  -- Steering takes text alone, so the model is told where to look.
  local steering = message
  for _, attachment in ipairs(attachments) do
    steering = ('%s\n(%s)'):format(steering, context.name(chat.root, attachment))
  end
  chat:once_started(function()
    server.request(chat.root, 'agent/steer', { sessionId = chat.id, message = steering }, function()
      chat:add_message(steering)
    end, function() -- the run ended first
      start_run(chat, message, attachments, on_refusal)
    end)
  end)
end

---@param chat agent_lsp.Chat
function M.stop(chat)
  if not (chat.running or chat.reviewing) then
    return say.info('Nothing is running.')
  end
  chat:once_started(function()
    server.request(chat.root, 'agent/cancel', { sessionId = chat.id })
  end)
end

---@param chat agent_lsp.Chat
function M.undo(chat)
  local run = chat.undoable[#chat.undoable]
  if not run then
    return say.info('This chat has no edits to undo.')
  end
  server.request(chat.root, 'agent/undo', { runId = run }, function(result)
    chat.undoable = vim.tbl_filter(function(other)
      return other ~= run
    end, chat.undoable)
    disk.save_changes(result.changes)
    events.list_changes(chat, result.changes, 'undone')
    if result.commands[1] or not result.changes[1] then
      chat.transcript:add(looks.note(result.message))
    end
  end)
end

---Reviews the edits that a stop or a crash left.
---@param chat agent_lsp.Chat
function M.review_pending(chat)
  local function report(result)
    if not result.changes[1] then
      return say.info('There is nothing to review.')
    end
    disk.save_changes(result.changes)
    server.request(chat.root, 'agent/history', { sessionId = chat.id }, function(history)
      chat.undoable = history.undoable
      events.list_changes(chat, result.changes, 'applied')
      local comment = chat.follow_up
      chat.follow_up = nil
      if comment then
        start_run(chat, comment, {}, function() end)
      end
    end)
  end
  if not chat.id then
    return report({ changes = {} })
  end
  server.request(chat.root, 'agent/pending', { sessionId = chat.id }, report)
end

---@param root string
---@param id string
---@param on_ready fun(chat: agent_lsp.Chat)
function M.resume(root, id, on_ready)
  local known = chats.find(id)
  if known then
    return on_ready(known)
  end
  server.request(root, 'agent/history', { sessionId = id, internal = true }, function(history)
    local chat = chats.new(root)
    chat.id, chat.undoable = id, history.undoable
    events.replay(chat, history.messages)
    if history.pending then
      chat.transcript:add(looks.note('Edits are pending. :Agent review shows them.', 'AgentLspAttention'))
    end
    on_ready(chat)
  end)
end

return M
