"""These tests run under `make test-readers`, which installs the programs and says where."""

import os

collect_ignore_glob = [] if "GAMLA_READERS" in os.environ else ["test_*.py"]
