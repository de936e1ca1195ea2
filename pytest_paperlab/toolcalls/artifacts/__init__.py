"""The files that an eval config leaves in its ``output_dir``."""
