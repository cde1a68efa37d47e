import sys

from cudaguard.commands import main

sys.exit(main())
