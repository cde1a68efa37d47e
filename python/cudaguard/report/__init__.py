"""`cudaguard report`: the logs of many processes as one ranked list of sites.

sources -> records -> reading -> merging -> baseline -> text, stored, page or suppressions
"""
