-- Lists the hunks of a review that spans several files.
local buffers = require('agent-lsp.editor.buffers')
local marks = require('agent-lsp.review.marks')

local M = {}

---@param review agent_lsp.Review
function M.update(review)
  if not (review.quickfix or review.files[2]) then
    return
  end
  local items = {}
  for _, file in ipairs(review.files) do
    for _, hunk in ipairs(file.hunks) do
      local changed = table.concat(hunk.newLines[1] and hunk.newLines or hunk.oldLines, '\n'):match('%S[^\n]*')
      table.insert(items, {
        bufnr = review.proposed[file.uri] or buffers.add(file.uri),
        module = file.path,
        lnum = marks.reported_row(hunk) + 1,
        text = ('+%d -%d  %s'):format(#hunk.newLines, #hunk.oldLines, changed or file.newPath or ''),
      })
    end
  end
  if review.quickfix then
    local position = vim.fn.getqflist({ id = review.quickfix, idx = 0 }).idx
    vim.fn.setqflist({}, 'r', { id = review.quickfix, items = items, idx = math.min(position, #items) })
  else
    vim.fn.setqflist({}, ' ', { nr = '$', title = 'Agent review', items = items })
    review.quickfix = vim.fn.getqflist({ id = 0 }).id
  end
end

return M
