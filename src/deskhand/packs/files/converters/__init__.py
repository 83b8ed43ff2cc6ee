"""The programs behind `documents`: a file on stdin, and JSON with its text or its picture, or an error, on stdout.

They are run by path and import nothing of this pack, which would slow every start.
"""
