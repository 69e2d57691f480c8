"""What the agent sees and changes: pending edits, over unsaved buffers, over the disk."""
