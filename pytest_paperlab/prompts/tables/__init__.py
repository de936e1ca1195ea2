"""Any data file, frame or list of dicts, read as columns of text."""
