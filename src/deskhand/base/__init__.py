"""What every layer stands on: errors, settings, the state folder, the database, events, text and paging. Nothing here
knows about tools, transports or the operating system's differences.
"""
