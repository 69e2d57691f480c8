-- One file of a review side by side, in a tab page of its own.
local buffers = require('agent-lsp.editor.buffers')
local config = require('agent-lsp.config')
local keys = require('agent-lsp.keys')

local M = {}

---@type { review: agent_lsp.Review, uri: string, sides: table<'before'|'after', integer>, origin: integer }?
local shown

---@return string? uri of the file, if the cursor is in its diff
function M.current()
  return shown and vim.tbl_contains(shown.sides, vim.api.nvim_get_current_buf()) and shown.uri or nil
end

function M.close()
  local closing, inside = shown, M.current()
  shown = nil
  for _, buffer in pairs(closing and closing.sides or {}) do
    if vim.api.nvim_buf_is_valid(buffer) then
      vim.api.nvim_buf_delete(buffer, { force = true })
    end
  end
  if closing and inside then
    vim.fn.win_gotoid(closing.origin)
  end
end

---@param review agent_lsp.Review
---@param file agent_lsp.ReviewFile
function M.open(review, file)
  M.close()
  shown = { review = review, uri = file.uri, sides = {}, origin = vim.api.nvim_get_current_win() }
  local hint = keys.hint({ 'accept_file', 'accept' }, { 'reject_file', 'reject' }, { 'close', 'close' })
  for _, side in ipairs({ 'before', 'after' }) do
    local buffer = buffers.view(side, file.path, file[side])
    shown.sides[side] = buffer
    vim.cmd((side == 'before' and 'tab' or 'vertical rightbelow') .. ' sbuffer ' .. buffer)
    vim.cmd.diffthis()
    vim.bo[buffer].bufhidden = 'wipe'
    vim.wo[0][0].winbar = side == 'before' and ' Now' or ' Proposed%=%#AgentLspHint#' .. hint:gsub('%%', '%%%%') .. ' '
    keys.map(buffer, { accept_file = 'accept file', reject_file = 'reject file', comment = 'comment', diff = 'diff' })
    if config.options.keys.close then
      vim.keymap.set('n', config.options.keys.close, M.close, { buffer = buffer, desc = 'Close the diff' })
    end
  end
end

---@param review agent_lsp.Review
function M.update(review)
  if not (shown and shown.review == review) then
    return
  end
  local file = vim.iter(review.files):find(function(candidate)
    return candidate.uri == shown.uri
  end)
  if not file then
    return M.close()
  end
  for side, buffer in pairs(shown.sides) do
    if vim.api.nvim_buf_is_loaded(buffer) then
      buffers.write(buffer, 0, -1, buffers.split(file[side]))
    end
  end
end

return M
