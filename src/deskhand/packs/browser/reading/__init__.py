"""Reading a page: its frames, its outline, screenshots, and finding the element that a target means."""
