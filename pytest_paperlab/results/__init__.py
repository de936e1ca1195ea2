"""What both kinds of evaluation end in: scores, statistics, gates and snapshots."""
