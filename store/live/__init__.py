"""Read models for a process that stays open, as the viewer does."""
