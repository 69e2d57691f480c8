import subprocess

from tests.editors.plain.users import emacs

SESSION = """
(progn
  (require 'eglot)
  (setq eglot-sync-connect t eglot-server-programs '((python-mode "agent-lsp")))
  (defalias 'completing-read
    (lambda (_prompt choices &rest _)
      (if (assoc "Document this file" choices) "Document this file" (car (member "Apply" choices)))))
  (find-file "a.py")
  (call-interactively 'eglot)
  (let ((last-nonmenu-event ?a)) (call-interactively 'eglot-code-actions))
  (with-current-buffer "a.py"
    (while (not (buffer-modified-p)) (accept-process-output nil 0.05))
    (save-buffer))
  (with-current-buffer "review.diff" (princ (buffer-string))))
"""


def test_eglot_as_it_ships_documents_a_crlf_file(project, model, user_config):
    project.add({"a.py": "def add(a, b):\r\n    return a + b\r\n"})
    model.script("1: Add them.")
    diff = subprocess.check_output([emacs(), "--batch", "-Q", "--eval", SESSION], cwd=project.root, timeout=120)
    assert b'+    """Add them."""' in diff
    assert (project / "a.py").read_bytes() == b'def add(a, b):\r\n    """Add them."""\r\n    return a + b\r\n'
