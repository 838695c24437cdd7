"""Results as people and exporters read them."""
