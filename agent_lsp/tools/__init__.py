"""What a model can do, and what it must ask for first."""
