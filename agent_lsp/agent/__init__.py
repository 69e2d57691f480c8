"""The loop and its sessions. It knows no editor, only the Editor port."""
