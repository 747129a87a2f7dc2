from .access_store import (
    access_folder as access_folder,
    copy_accounts as copy_accounts,
    open_access_store as open_access_store,
)
from .app import create_console as create_console
from .passwords import hash_password as hash_password
from .visitors import Site as Site
