"""`python -m graphdoor`"""

from graphdoor.cli.main import main

raise SystemExit(main())
