-- Highlight groups. They are defaults, so colour schemes and users win.
for name, link in pairs({
  AgentLspUser = 'Title',
  AgentLspDetail = 'Comment',
  AgentLspHint = 'DiagnosticHint',
  AgentLspRunning = 'DiagnosticInfo',
  AgentLspDone = 'DiagnosticOk',
  AgentLspAttention = 'DiagnosticWarn',
  AgentLspError = 'DiagnosticError',
  AgentLspOld = 'DiffDelete',
  AgentLspNew = 'DiffAdd',
}) do
  vim.api.nvim_set_hl(0, name, { link = link, default = true })
end
