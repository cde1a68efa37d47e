"""An import that takes three quarters of the card, with optimistix 0.0.11 installed.

cudaguard check-import diffrax
cudaguard run --prealloc-limit=256M -- python greedy_import.py
"""

import diffrax  # noqa: F401
import jax

print(jax.devices()[0].memory_stats()["pool_bytes"] >> 20, "MiB held after the import")
