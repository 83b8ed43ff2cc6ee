"""Undo. Every change to files is a transaction: a list of steps that can be played backwards.

A tool's change is first worked out as a *plan*, on an *overlay* of the disk, while the old bytes go to the *store*.
Its steps are saved as prepared, *applied*, and committed; after a crash, what is still prepared is rolled back.

A command cannot be planned. Where its writes can be *recorded*, its steps come from its recorder's *write log*.
Elsewhere they are found by *comparing* its workspace with a *baseline*.

An undo is a plan made of other steps' inverses, and so is itself a transaction. A pack that keeps a history of its own
writes its rows in a *commit hook*, and *pins* the content that they name.

Everything here blocks, and is called from worker threads.
"""
