"""Finding a text in recordings and in judges' reasons."""
