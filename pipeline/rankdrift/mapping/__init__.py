"""The one mapping from a user's record to a ballot, for a file's rows and a topic's events alike.

A record is a list of text cells. A file's header, or a source's fields, say what each cell is.
"""
