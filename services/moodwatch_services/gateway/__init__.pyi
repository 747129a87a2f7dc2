from .app import create_app as create_app
from .limits import Slots as Slots, store_is_down as store_is_down, whole_body as whole_body
from .reception import Reception as Reception
