"""Pure functions on text. Nothing here touches a file, an editor or a model."""
