"""What runs in a pack's own processes. It imports no third-party library, so it starts fast."""
