;;; agent-lsp.el --- agent-lsp beside a buffer's own language server  -*- lexical-binding: t -*-

;;; Commentary:

;; Eglot gives a buffer one server.  So this opens a second Eglot connection, which manages no buffer, and keeps it
;; informed of the project's buffers.  It speaks standard LSP alone.  The one command is `agent-lsp-actions'.

;;; Code:

(require 'eglot)
(require 'map)

(defclass agent-lsp-server (eglot-lsp-server)
  ((root :initform nil :accessor agent-lsp--root)))

(defvar agent-lsp--servers nil "The newest first.")
(defvar-local agent-lsp--document nil "The (SERVER URI VERSION) that this buffer was last reported as.")
(put 'agent-lsp--document 'permanent-local t)

;;;; Reporting buffers

(defun agent-lsp--server ()
  "The running server that knows this buffer, or whose project holds it."
  (setq agent-lsp--servers (seq-filter #'jsonrpc-running-p agent-lsp--servers))
  (or (car (memq (car agent-lsp--document) agent-lsp--servers))
      (seq-find (lambda (server) (string-prefix-p (agent-lsp--root server) buffer-file-name)) agent-lsp--servers)))

(defun agent-lsp--notify (method &optional fields &rest params)
  "Send METHOD about this buffer, with more FIELDS of the document and more PARAMS."
  (pcase-let ((`(,server ,uri ,version) agent-lsp--document))
    (when (and server (jsonrpc-running-p server))
      (jsonrpc-notify server method `(:textDocument (:uri ,uri :version ,version ,@fields) ,@params)))))

(defun agent-lsp--report (&optional server)
  "Bring SERVER, or else this buffer's own, up to date with this buffer."
  (when-let* ((buffer-file-name) (server (or server (agent-lsp--server))))
    (let ((old agent-lsp--document)
          (new (list server (eglot-path-to-uri buffer-file-name) (buffer-chars-modified-tick))))
      ;; A buffer with raw bytes is no text to LSP.
      (unless (or (equal old new) (not enable-multibyte-characters))
        (let ((text (without-restriction (buffer-substring-no-properties (point-min) (point-max))))
              (is-open (and (eq (car old) server) (equal (cadr old) (cadr new)))))
          (unless is-open (agent-lsp--closed))
          (setq agent-lsp--document new)
          (if is-open
              (agent-lsp--notify :textDocument/didChange nil :contentChanges `[(:text ,text)])
            (add-hook 'completion-at-point-functions #'agent-lsp--complete nil t)
            (agent-lsp--notify :textDocument/didOpen
                               `(:text ,text :languageId ,(replace-regexp-in-string
                                                           "\\(-ts\\)?-mode$" "" (symbol-name major-mode))))))))))

(defun agent-lsp--report-all ()
  "Report every buffer that has changed."
  (when agent-lsp--servers
    (dolist (buffer (buffer-list))
      (with-current-buffer buffer (with-demoted-errors "agent-lsp: %S" (agent-lsp--report))))))

(defun agent-lsp--saved ()
  "Report that this buffer was saved."
  (agent-lsp--report)
  (agent-lsp--notify :textDocument/didSave))

(defun agent-lsp--closed ()
  "Report that this buffer no longer holds its file."
  (agent-lsp--notify :textDocument/didClose))

(defun agent-lsp--connected (server)
  "Note SERVER if it is ours."
  (when (cl-typep server 'agent-lsp-server)
    (let ((folder (plist-get (aref (eglot-workspace-folders server) 0) :name)))
      (setf (agent-lsp--root server) (file-name-as-directory (expand-file-name folder))))
    (push server agent-lsp--servers)))

(defvar agent-lsp--timer (run-with-idle-timer 0.2 t #'agent-lsp--report-all))
(add-hook 'after-save-hook #'agent-lsp--saved)
(add-hook 'kill-buffer-hook #'agent-lsp--closed)
(add-hook 'eglot-connect-hook #'agent-lsp--connected)

;;;; What the server asks

(cl-defmethod eglot-client-capabilities ((_ agent-lsp-server))
  "Count characters as Emacs does, and offer to delete files, which is how a diff is closed."
  '( :general (:positionEncodings ["utf-32"])
     :window (:showDocument (:support t))
     :workspace (:applyEdit t :workspaceEdit (:documentChanges t :resourceOperations ["delete"]))))

(defun agent-lsp--visit (server uri)
  "The buffer of URI, reported to SERVER."
  (let ((file (eglot-uri-to-path uri))
        (eglot--cached-server nil))       ; or Eglot would make SERVER the new buffer's own
    (with-current-buffer (or (find-buffer-visiting file) (find-file-noselect file t))
      (agent-lsp--report server)
      (current-buffer))))

(cl-defmethod eglot-handle-request :before
  ((server agent-lsp-server) (_ (eql window/showDocument)) &key uri &allow-other-keys)
  "Give SERVER the chat page or the diff at URI, though it lies outside the project."
  (agent-lsp--visit server uri))

(cl-defmethod eglot-handle-request ((_ agent-lsp-server) (_ (eql window/showMessageRequest)) &rest _)
  "Decline, since a prompt would take over the minibuffer during typing.  Code actions answer instead."
  nil)

(cl-defmethod eglot-handle-request ((server agent-lsp-server) (_ (eql workspace/applyEdit)) &key edit &allow-other-keys)
  "Apply SERVER's EDIT, which is of one file, unless the buffer has changed since."
  (pcase-let* (((map :kind :uri :textDocument :edits) (aref (plist-get edit :documentChanges) 0))
               (version (plist-get textDocument :version)))
    (with-current-buffer (agent-lsp--visit server (or uri (plist-get textDocument :uri)))
      (cond
       (kind (delete-file buffer-file-name)
             (set-buffer-modified-p nil)
             (save-current-buffer (quit-windows-on (current-buffer)))
             (kill-buffer)
             '(:applied t))
       ((if version (/= version (buffer-chars-modified-tick)) (buffer-modified-p))
        '(:applied :json-false :failureReason "the buffer has changed"))
       (t (let ((eglot-move-to-linepos-function #'eglot-move-to-utf-32-linepos))
            (without-restriction (eglot--apply-text-edits edits nil t)))
          (agent-lsp--report server)
          '(:applied t))))))

(cl-defmethod eglot-handle-notification ((_ agent-lsp-server) (_ (eql window/showMessage)) &key type message)
  "Show MESSAGE, as an error if its TYPE is one."
  (message "agent-lsp: %s" (propertize message 'face (and (= type 1) 'error))))

(cl-defmethod eglot-handle-notification
  ((_ agent-lsp-server) (_ (eql textDocument/publishDiagnostics)) &key uri diagnostics &allow-other-keys)
  "Mark the lines of URI that DIAGNOSTICS propose to change.  Flymake stays with the buffer's own server."
  (when-let* ((buffer (find-buffer-visiting (eglot-uri-to-path uri))))
    (with-current-buffer buffer
      (without-restriction
        (remove-overlays nil nil 'agent-lsp t)
        (seq-doseq (diagnostic diagnostics)
          (pcase-let* ((`(,beg . ,end) (eglot-range-region (plist-get diagnostic :range)))
                       (overlay (make-overlay beg (max end (save-excursion (goto-char beg) (pos-eol))))))
            (overlay-put overlay 'agent-lsp t)
            (overlay-put overlay 'face 'secondary-selection)
            (overlay-put overlay 'help-echo (plist-get diagnostic :message))))))))

;;;; What the user asks

(defun agent-lsp--position (point)
  "POINT as an LSP position."
  (save-excursion
    (goto-char point)
    `(:line ,(1- (line-number-at-pos nil t)) :character ,(- point (without-restriction (pos-bol))))))

(defun agent-lsp--range (beg end)
  "BEG to END as an LSP range."
  `(:start ,(agent-lsp--position beg) :end ,(agent-lsp--position end)))

(defun agent-lsp--request (method &rest params)
  "Send METHOD about this buffer with PARAMS, and return the answer."
  (agent-lsp--report-all)
  (jsonrpc-request (car agent-lsp--document) method `(:textDocument (:uri ,(cadr agent-lsp--document)) ,@params)))

(defun agent-lsp--complete ()
  "Complete an @ mention on a chat page."
  (when-let* (((looking-back "\\(?:^\\|\\s-\\)\\(@[^ \t\n]*\\)" (pos-bol)))
              (beg (match-beginning 1))
              ((agent-lsp--server))
              (found (agent-lsp--request :textDocument/completion :position (agent-lsp--position (point)))))
    (let ((names (mapcar (lambda (item) (plist-get (plist-get item :textEdit) :newText)) (plist-get found :items))))
      ;; The server has matched them already, and loosely.
      (list beg (point) (lambda (text _ action)
                          (pcase action
                            ('t names)
                            ('nil (if (cdr names) text (car names)))
                            ('lambda (member text names))))))))

;;;###autoload
(defun agent-lsp-actions ()
  "Pick one of agent-lsp's code actions at point or for the region.  The first use starts the server."
  (interactive)
  (unless buffer-file-name (user-error "This buffer has no file"))
  (let ((project (project-current)) (eglot-sync-connect t))
    (agent-lsp--report (or (agent-lsp--server)
                           (and (not project) (car agent-lsp--servers))
                           (eglot '(agent-lsp) (or project (cons 'transient default-directory))
                                  'agent-lsp-server '("agent-lsp") '("none")))))
  (pcase-let* ((`(,beg . ,end) (if (use-region-p) (car (region-bounds)) (cons (point) (point))))
               (problems (seq-map (lambda (problem)
                                    `( :range ,(agent-lsp--range (flymake-diagnostic-beg problem)
                                                                 (flymake-diagnostic-end problem))
                                       :message ,(flymake-diagnostic-text problem)))
                                  (flymake-diagnostics (min beg (pos-bol)) (max end (pos-eol)))))
               (actions (agent-lsp--request :textDocument/codeAction :range (agent-lsp--range beg end)
                                            :context `(:diagnostics ,(vconcat problems))))
               (menu (seq-map (lambda (action) (cons (plist-get action :title) (plist-get action :command))) actions))
               (completion-ignore-case t)
               (title (completing-read (format-prompt "Agent" (caar menu)) menu nil t nil nil (caar menu))))
    (deactivate-mark)
    (jsonrpc-request (car agent-lsp--document) :workspace/executeCommand (cdr (assoc title menu)))))

(provide 'agent-lsp)
;;; agent-lsp.el ends here
