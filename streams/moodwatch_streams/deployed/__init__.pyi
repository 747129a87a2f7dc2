from .admin import check_topics as check_topics, create_topics as create_topics, open_admin as open_admin
from .retry import OutageError as OutageError, retry_on_outage as retry_on_outage
from .worker import run_workers as run_workers
