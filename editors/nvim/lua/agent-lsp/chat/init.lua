-- A chat: one session of the server, and what the panel shows of it.
local Transcript = require('agent-lsp.chat.transcript')
local looks = require('agent-lsp.chat.looks')
local say = require('agent-lsp.say')
local server = require('agent-lsp.server')

local M = {}

---@class agent_lsp.Choices
---@field model? string
---@field agent? string
---@field approval? string

---@class agent_lsp.Chat
---@field root string
---@field id? string the session, once the server has named it
---@field transcript agent_lsp.Transcript
---@field chosen agent_lsp.Choices by the user, and sent with each message
---@field reported agent_lsp.Choices by the server
---@field running boolean
---@field step? string what a run is busy with
---@field usage? agent_lsp.Usage
---@field undoable string[] runs, oldest first
---@field questions agent_lsp.OpenQuestion[]
---@field reviewing boolean
---@field live table<string, agent_lsp.Live> what is still arriving
---@field starting? { deferred: fun()[], on_refusal?: fun() } until the server first speaks of the run
---@field attached? string the file that the model last got unasked
---@field follow_up? string a comment on pending edits, which starts a run once their review has ended
---@field attaching? string[] names of what goes with the message on its way
local Chat = {}
Chat.__index = Chat

---@type agent_lsp.Chat[]
local chats = {}

---@param root string
---@param chosen? agent_lsp.Choices
---@return agent_lsp.Chat
function M.new(root, chosen)
  local chat = setmetatable({
    root = root,
    transcript = Transcript.new(),
    chosen = vim.deepcopy(chosen or {}),
    reported = {},
    running = false,
    undoable = {},
    questions = {},
    reviewing = false,
    live = {},
  }, Chat)
  table.insert(chats, chat)
  return chat
end

---@param root string
---@return agent_lsp.Chat[]
function M.of_project(root)
  return vim.tbl_filter(function(chat)
    return chat.root == root
  end, chats)
end

---@param id string
---@return agent_lsp.Chat?
function M.find(id)
  return vim.iter(chats):find(function(chat)
    return chat.id == id
  end)
end

---The chat that a message of the server is about. An unknown session belongs to the chat that has waited longest.
---@param root string
---@param id string
---@return agent_lsp.Chat
function M.of_session(root, id)
  local chat = M.find(id)
    or vim.iter(M.of_project(root)):find(function(candidate)
      return candidate.running and not candidate.id
    end)
    or M.new(root)
  local starting = chat.starting
  chat.id, chat.starting = id, nil
  for _, action in ipairs(starting and starting.deferred or {}) do
    action()
  end
  return chat
end

---@return agent_lsp.Chat? chat one that waits for the user
function M.waiting()
  return vim.iter(chats):find(Chat.is_waiting)
end

---@return boolean
function Chat:is_waiting()
  return self.reviewing or self.questions[1] ~= nil
end

---Tells window bars and status lines to look again.
function Chat:changed()
  vim.api.nvim_exec_autocmds('User', { pattern = 'AgentLspStatus', modeline = false })
end

---Shows what the user said, and opens the agent's turn.
---@param text string
---@param attached? string[]
function Chat:add_message(text, attached)
  self.transcript:add(looks.user(text, attached))
  self.transcript:add({ lines = { '## Agent' } }, true)
end

function Chat:fetch_status()
  server.request(self.root, 'agent/status', { sessionId = self.id }, function(status)
    self.reported, self.usage = status, self.id and status.usage or self.usage
    self:changed()
  end, function() end) -- a fault in the settings has its own message
end

---Sends a request that starts a run. What follows comes as events.
---@param method string
---@param params table
---@param on_refusal? fun()
function Chat:begin(method, params, on_refusal)
  self.running, self.starting = true, { deferred = {}, on_refusal = on_refusal }
  self:changed()
  server.request(self.root, method, params, nil, function(message)
    self:end_run()
    if message then
      say.error(message)
    end
  end)
end

function Chat:end_run()
  local on_refusal = self.starting and self.starting.on_refusal
  self.running, self.step, self.starting = false, nil, nil
  if on_refusal then
    on_refusal()
  end
  self:changed()
end

---@param action fun()
function Chat:once_started(action)
  if self.starting then
    table.insert(self.starting.deferred, action)
  else
    action()
  end
end

return M
