"""The text side of "Document this file": find the symbols, word the request, read the reply, insert the docs."""
