"""`cudaguard report`: the logs of many processes as one ranked list of the user's lines.

sources -> records -> reading -> merging -> baseline -> text, stored, page, github or suppressions
"""
