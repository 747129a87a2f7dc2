from . import audit as audit
from .accounts import (
    Account as Account,
    add_account as add_account,
    change_account as change_account,
    disabled_names as disabled_names,
    end_session as end_session,
    find_account as find_account,
    forgive_attempts as forgive_attempts,
    issue_link as issue_link,
    list_accounts as list_accounts,
    redeem_link as redeem_link,
    replace_accounts as replace_accounts,
    require_account as require_account,
    resume_session as resume_session,
    spend_attempt as spend_attempt,
    start_session as start_session,
)
from .audit import patients_by_mark as patients_by_mark, read_entries as read_entries, record as record
from .gateways import (
    Gateway as Gateway,
    assign_patients as assign_patients,
    find_gateway as find_gateway,
    gateways_of as gateways_of,
    issue_token as issue_token,
    list_gateways as list_gateways,
    revoke_token as revoke_token,
    serves_all as serves_all,
    unassign_patient as unassign_patient,
)
