"""PostgreSQL's functions and operators, one module for each family. Importing a module declares its members."""

import pkgutil
from importlib import import_module

for _family in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")
