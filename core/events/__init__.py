"""What can happen to a store, and the slots, ids and blobs that events name."""
