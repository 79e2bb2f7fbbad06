"""What a fitted model is made of, and its file."""
