from .answers import create_answers_app as create_answers_app
from .http import check_url as check_url, written_addresses as written_addresses
from .senders import (
    EVENTS_URL as EVENTS_URL,
    check_route as check_route,
    new_signing_secret as new_signing_secret,
    send_test_page as send_test_page,
)
from .service import run_pager as run_pager
from .settings import PagerSettings as PagerSettings
