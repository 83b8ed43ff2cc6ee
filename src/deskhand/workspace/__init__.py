"""The person's folders: which paths an agent may use, how a path is reached safely, and what is there now."""
