"""`cudaguard report`: the logs of many processes as one ranked list of the user's lines.

sources -> records -> reading -> merging -> baseline -> one of the formats

The formats are text, stored (JSON), page (HTML), github, prometheus and suppressions.
"""
