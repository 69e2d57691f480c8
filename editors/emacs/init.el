(add-to-list 'load-path "~/src/agent-lsp/editors/emacs")
(autoload 'agent-lsp-actions "agent-lsp" nil t)
(keymap-global-set "C-c a" #'agent-lsp-actions)
