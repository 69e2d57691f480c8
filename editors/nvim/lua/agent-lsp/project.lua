-- Which folder is the project.
local buffers = require('agent-lsp.editor.buffers')

local M = {}

---@param path string
---@return string?
local function marked_root(path)
  local marker = vim.fs.find({ '.agent-lsp', '.git' }, { path = path, upward = true })[1]
  local root = marker and vim.fs.dirname(marker)
  -- A repository of dotfiles does not make the home folder a project.
  return root ~= vim.fs.normalize('~') and root or nil
end

---@param root string
---@param buffer integer
---@return boolean
function M.holds(root, buffer)
  local name = vim.api.nvim_buf_get_name(buffer)
  return buffers.is_file(buffer) and (vim.fs.relpath(root, name) or vim.fs.relpath(root, vim.fn.resolve(name))) ~= nil
end

---The working directory's repository, unless the buffer's file lies in another one.
---@param buffer integer
---@return string
function M.root(buffer)
  local folder = vim.fs.normalize(vim.fn.getcwd(), { expand_env = false })
  local root = marked_root(folder)
  if buffers.is_file(buffer) and not (root and M.holds(root, buffer)) then
    root = marked_root(vim.fs.dirname(vim.api.nvim_buf_get_name(buffer))) or root
  end
  return root or folder
end

return M
