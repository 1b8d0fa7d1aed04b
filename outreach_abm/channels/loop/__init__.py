"""The loop that turns orders into contacts, compiled by Numba.

It works on the tables of `records`, and calls back into Python for whatever is rare: reading an
expression anew, a change of duty, a response. Nothing here allocates, or checks an index.
Numba mistranslates some uses of `:=`, so there are none.
"""
