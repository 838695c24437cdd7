"""What can happen to a store, the slots, ids and blobs that events name, and what stays out."""
