"""The contracts of the browser, the desktop, the sandbox and undo, as checks that anyone can run on their own machine.

They call the tools through the gate, as an agent does, on pages and windows that come with Deskhand. The test suite
runs the same checks.
"""
