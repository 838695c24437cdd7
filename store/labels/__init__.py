"""People's labels and draws as a store holds them, and the scores that they correct."""
