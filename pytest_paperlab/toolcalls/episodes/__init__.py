"""One task put to one candidate: the conversation, its verdict, and how it is shown."""
