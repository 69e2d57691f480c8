-- What the user does in a review: move between hunks, accept, reject and comment.
local buffers = require('agent-lsp.editor.buffers')
local diff = require('agent-lsp.review.diff')
local marks = require('agent-lsp.review.marks')
local panel = require('agent-lsp.panel')
local reviews = require('agent-lsp.review')
local say = require('agent-lsp.say')
local server = require('agent-lsp.server')

local M = {}

---@class agent_lsp.Place
---@field review agent_lsp.Review
---@field file agent_lsp.ReviewFile
---@field hunk agent_lsp.Hunk
---@field here boolean in the current buffer
---@field first integer line, counted from 1
---@field last integer

---Every undecided hunk, in order. Says so if there is none.
---@return agent_lsp.Place[]
local function places()
  local found, buffer = {}, vim.api.nvim_get_current_buf()
  for _, review in ipairs(reviews.reviews) do
    for _, file in ipairs(review.files) do
      local layer = review.layers[file.uri]
      local here = layer and layer.buffer == buffer or diff.current() == file.uri
      for _, hunk in ipairs(file.hunks) do
        local first = (layer and marks.row(layer, hunk) or marks.reported_row(hunk)) + 1
        local last = first + math.max(1, #(file.kind == 'create' and hunk.newLines or hunk.oldLines)) - 1
        if not review.deciding[hunk.id] then
          table.insert(found, { review = review, file = file, hunk = hunk, here = here, first = first, last = last })
        end
      end
    end
  end
  if not found[1] then
    say.info('There is nothing to review.')
  end
  return found
end

---The hunk under the cursor, or else the nearest one on screen.
---@param all agent_lsp.Place[]
---@return agent_lsp.Place?
local function nearest(all)
  local row, best, shortest = vim.fn.line('.'), nil, math.huge
  for _, place in ipairs(all) do
    local distance = math.max(place.first - row, row - place.last, 0)
    local visible = place.last >= vim.fn.line('w0') and place.first <= vim.fn.line('w$')
    if place.here and visible and distance < shortest then
      best, shortest = place, distance
    end
  end
  return best
end

---The review of the current file, or else of the chat in the panel.
---@param all agent_lsp.Place[]
---@return agent_lsp.Place? place its first, in the current file if there is one
local function foremost(all)
  return vim.iter(all):find(function(place)
    return place.here
  end) or vim.iter(all):find(function(place)
    return place.review.chat == panel.chat
  end) or all[1]
end

---@param verdict 'accept'|'reject'
---@param scope string `file`, `all`, or empty for one hunk
---@param lines? agent_lsp.Lines
function M.settle(verdict, scope, lines)
  local all = places()
  local anchor = scope == '' and not lines and nearest(all) or foremost(all)
  if not anchor then
    return
  end
  local review, ids, closest = anchor.review, {}, nearest(all)
  for _, place in ipairs(all) do
    local chosen = scope == 'all'
      or scope == 'file' and place.here
      or lines and place.here and place.first <= lines[2] and place.last >= lines[1]
      or not lines and place == closest
    if chosen and place.review == review then
      table.insert(ids, place.hunk.id)
      review.deciding[place.hunk.id] = true
    end
  end
  if not ids[1] then
    return say.info('There is no change here. :Agent next goes to one.')
  end
  local function finish()
    for _, id in ipairs(ids) do
      review.deciding[id] = nil
    end
    reviews.draw(review)
  end
  server.request(review.chat.root, 'agent/decide', { reviewId = review.id, [verdict] = ids }, finish, function(message)
    finish()
    if message then
      say.error(message)
    end
  end)
end

---@param place agent_lsp.Place
local function go_to(place)
  local buffer = place.review.proposed[place.file.uri] or buffers.load(place.file.uri)
  local window = place.here and vim.api.nvim_get_current_win() or vim.fn.bufwinid(buffer)
  vim.api.nvim_set_current_win(
    window ~= -1 and window or panel.code_window() or vim.api.nvim_open_win(buffer, false, { split = 'left', win = -1 })
  )
  vim.cmd("normal! m'")
  vim.cmd('hide buffer ' .. buffer)
  vim.fn.cursor(place.first, 1)
  vim.cmd('normal! ^zvzz')
  reviews.draw(place.review)
end

---Goes to the next or the previous hunk, across files and round the ends.
---@param step 1|-1
function M.jump(step)
  diff.close()
  local all, row = places(), vim.fn.line('.')
  local target = foremost(all)
  if step == -1 then
    all = vim.iter(all):rev():totable()
  end
  for index, place in ipairs(all) do
    if place.here and (place.first - row) * step > 0 then
      return go_to(place)
    elseif place.here then
      target = all[index % #all + 1]
    end
  end
  if target then
    go_to(target)
  end
end

---Rejects what is undecided, and sends the model back to work.
---@param text string
function M.comment(text)
  local all = places()
  local closest = not diff.current() and nearest(all) or nil
  local place = closest or foremost(all)
  if not place then
    return
  end
  local function send(comment)
    if not comment or comment == '' then
      return
    end
    local chat = place.review.chat
    comment = closest and ('%s:%d: %s'):format(closest.file.path, closest.first, comment) or comment
    if chat.running then
      place.review.answer({ accepted = {}, comment = comment })
      chat:add_message(comment)
    else
      chat.follow_up = comment
      place.review.answer({ accepted = {} })
    end
  end
  if text ~= '' then
    send(text)
  else
    vim.ui.input({ prompt = 'What should be different? ' }, send)
  end
end

function M.diff()
  if diff.current() then
    return diff.close()
  end
  local place = foremost(places())
  if place then
    diff.open(place.review, place.file)
  end
end

return M
