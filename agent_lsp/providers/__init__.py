"""Models behind one interface. Nothing else makes a model request."""

import sys

# httpx loads its command line, and with it click and rich, whenever they are installed. None stops that import.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
