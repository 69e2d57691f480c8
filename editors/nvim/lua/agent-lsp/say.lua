-- Messages to the user, each on one line.
local M = {}

---@param level integer
---@return fun(message: string)
local function at(level)
  return function(message)
    vim.notify('Agent: ' .. message:gsub('%s*\n%s*', ' '), level)
  end
end

M.info = at(vim.log.levels.INFO)
M.error = at(vim.log.levels.ERROR)

return M
