-- What goes with a message: a selection, the file being edited and @mentions.
local M = {}

---@alias agent_lsp.Lines [integer, integer] the first and the last, counted from 1

---@param buffer integer
---@param lines? agent_lsp.Lines
---@return agent_lsp.Attachment
function M.attachment(buffer, lines)
  return {
    uri = vim.uri_from_bufnr(buffer),
    range = lines and { start = { line = lines[1] - 1, character = 0 }, ['end'] = { line = lines[2], character = 0 } },
  }
end

---@param root string
---@param attachment agent_lsp.Attachment
---@return string
function M.name(root, attachment)
  local path, range = vim.uri_to_fname(attachment.uri), attachment.range
  path = vim.fs.relpath(root, path) or path
  return range and ('%s:%d-%d'):format(path, range.start.line + 1, range['end'].line) or path
end

---@param path string
---@return string
function M.mention(path)
  return '@' .. path:gsub(' ', '\\ ')
end

---The files that a message names with @. Other words that start with one, such as decorators, stay text.
---@param root string
---@param message string
---@return agent_lsp.Attachment[]
function M.mentioned(root, message)
  local found = {}
  for word in (' ' .. message):gsub('\\ ', '\0'):gmatch('[%s(]@(%S+)') do
    local name = word:gsub('%z', ' ')
    for _, candidate in ipairs({ name, (name:gsub('[.,;:!?)]+$', '')) }) do
      local path = vim.fs.joinpath(root, candidate)
      if candidate ~= '' and (vim.uv.fs_stat(path) or vim.fn.bufloaded(path) == 1) then
        table.insert(found, { uri = vim.uri_from_fname(vim.fs.normalize(path, { expand_env = false })) })
        break
      end
    end
  end
  return found
end

return M
