-- Keeps buffers and their files in step.
local buffers = require('agent-lsp.editor.buffers')
local say = require('agent-lsp.say')

local M = {}

---@param buffer integer
---@return string? reason why a forced write would do harm
local function obstacle(buffer)
  local encoding = vim.bo[buffer].fileencoding
  if vim.bo[buffer].readonly then
    return 'it is read-only'
  elseif encoding ~= '' and not encoding:find('^u[tc]') then
    local text = table.concat(buffers.lines(buffer), '\n')
    if vim.iconv(vim.iconv(text, 'utf-8', encoding) or '', encoding, 'utf-8') ~= text then
      return encoding .. ' lacks some of its characters'
    end
  end
end

---@param uri string
function M.save(uri)
  local buffer = buffers.find(uri)
  if not (buffer and vim.bo[buffer].modified) then
    return
  end
  local reason = obstacle(buffer)
  if not reason then
    vim.api.nvim_buf_call(buffer, function()
      -- Forced, since the server asks only once the buffer includes what is on disk.
      local written, failure = pcall(vim.api.nvim_command, 'silent lockmarks write! ++p')
      reason = not written and failure or nil
    end)
  end
  if reason then
    say.error(('Did not save %s: %s.'):format(vim.fs.basename(vim.uri_to_fname(uri)), reason))
  end
end

---Saves the files that hold only the agent's edits.
---@param changes agent_lsp.Change[]
function M.save_changes(changes)
  for _, change in ipairs(changes) do
    local buffer = change.savable and buffers.find(change.uri)
    -- The user may have typed while the message was on its way.
    if buffer and vim.b[buffer].agent_lsp_edited == vim.b[buffer].changedtick then
      M.save(change.uri)
    end
  end
end

---Rereads the files that changed on disk, unless their buffers have unsaved text.
---@param candidates integer[]
function M.reload(candidates)
  for _, buffer in ipairs(candidates) do
    local clean = vim.api.nvim_buf_is_loaded(buffer) and not vim.bo[buffer].modified
    if clean and vim.uv.fs_stat(vim.api.nvim_buf_get_name(buffer)) then
      local autoread = vim.go.autoread
      vim.go.autoread = true
      pcall(vim.api.nvim_command, 'silent checktime ' .. buffer) -- refused in the command-line window
      vim.go.autoread = autoread
    end
  end
end

return M
