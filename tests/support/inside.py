"""Calls one function inside an installation, for `Site.call`, and prints its result as JSON."""

import json
import os
import sys
from pkgutil import resolve_name

import django

from hpcportal import schema

if __name__ == "__main__":
    function_path, arguments = sys.argv[1:]
    os.environ["DJANGO_SETTINGS_MODULE"] = "hpcportal.settings"
    django.setup()
    schema.prepare()
    function = resolve_name(function_path)
    print(json.dumps(function(*json.loads(arguments))))
