"""The real settings, kept well away from any real site that this shell is set up for."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("HPCPORTAL_")]:
    del os.environ[name]
os.environ["HPCPORTAL_DATA_DIR"] = tempfile.mkdtemp(prefix="hpcportal-test-")
os.environ["HPCPORTAL_SECRET_KEY"] = "a key for tests alone, and long enough to be accepted"
os.environ["HPCPORTAL_DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")
atexit.register(shutil.rmtree, os.environ["HPCPORTAL_DATA_DIR"], ignore_errors=True)

from hpcportal.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
