local agent = {
  name = 'agent-lsp',
  cmd = { 'agent-lsp' },
  -- One root for every file, since the chat page and the diff lie outside the project.
  root_dir = vim.fs.root(vim.fn.getcwd(), '.git') or vim.fn.getcwd(),
  flags = { debounce_text_changes = 0 },
  handlers = {
    -- Neovim's own handler stops at a message when typing has overtaken an edit.
    ['workspace/applyEdit'] = function(_, params, context)
      local document = params.edit.documentChanges[1].textDocument
      local version = document and tonumber(document.version)
      if version and version < vim.lsp.util.buf_versions[vim.uri_to_bufnr(document.uri)] then
        return { applied = false }
      end
      local encoding = vim.lsp.get_client_by_id(context.client_id).offset_encoding
      local applied, reason = pcall(vim.lsp.util.apply_workspace_edit, params.edit, encoding)
      return { applied = applied, failureReason = reason }
    end,
    -- Neovim's prompt would swallow typing and block the diff. Code actions answer instead.
    ['window/showMessageRequest'] = function()
      return vim.NIL
    end,
  },
  on_init = function(client)
    -- Neovim shows a server only its own diagnostics, and "Fix: …" needs everyone's.
    local request = client.request
    function client:request(method, params, ...)
      if method == 'textDocument/codeAction' then
        local buffer = vim.uri_to_bufnr(params.textDocument.uri)
        local found = vim.diagnostic.get(buffer, { lnum = params.range.start.line })
        params.context = vim.tbl_extend('force', params.context, { diagnostics = vim.lsp.diagnostic.from(found) })
      end
      return request(self, method, params, ...)
    end
  end,
  on_attach = function(client, buffer)
    if vim.api.nvim_buf_get_name(buffer):find('agent%-lsp[/\\]chats') then
      vim.bo[buffer].swapfile = false
      vim.bo[buffer].completeopt = 'menuone,noselect,fuzzy'
      vim.lsp.completion.enable(true, client.id, buffer, { autotrigger = true })
    end
  end,
}

vim.api.nvim_create_autocmd({ 'BufReadPost', 'BufNewFile', 'BufWritePost' }, {
  callback = vim.schedule_wrap(function(event)
    if vim.api.nvim_buf_is_loaded(event.buf) and vim.bo[event.buf].buftype == '' then
      vim.lsp.start(agent, { bufnr = event.buf })
    end
  end),
})
